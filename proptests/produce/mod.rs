//! The broker's checks on a produced batch.
