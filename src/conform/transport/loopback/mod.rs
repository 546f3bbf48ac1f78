//! A broker on 127.0.0.1 that serves the scenarios of consumers and takes the batches of producers.
