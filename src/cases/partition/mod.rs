//! A model of a partition, and the damage that disks and crashes do to it.
