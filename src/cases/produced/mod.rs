//! Batches as producers send them, and the faults that a broker refuses.
