//! What a broker makes of a produced batch.
