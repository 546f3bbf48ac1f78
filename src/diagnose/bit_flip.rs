//! Locates a single flipped bit from a CRC.
