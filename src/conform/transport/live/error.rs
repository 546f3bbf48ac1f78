//! Why a broker gave no usable answer.

use std::{fmt, io};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;

use super::Address;
use crate::kafka::text::printable;

/// Why a broker gave no usable answer.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The address is out of reach, and nothing was sent to it.
    NotLoopback(Address),
    /// The broker advertises an address that is out of reach, and nothing was sent to that.
    AdvertisesElsewhere(Address),
    /// No connection could be made.
    Unreachable(Address, io::Error),
    /// The listener answered in TLS.
    NeedsTls,
    /// The listener closed the connection on the very first request.
    Mute,
    /// The listener wants one of these SASL mechanisms.
    NeedsSasl(Vec<String>),
    /// The broker has no version of a request that we have.
    Lacks(&'static str),
    /// The broker closed the connection in place of an answer.
    Closed,
    /// No answer came in time.
    TimedOut,
    /// The answer is no response to the request.
    Garbled(String),
    /// The broker refused a step that the tests need.
    Refused {
        /// The step.
        step: &'static str,
        /// The broker's error code.
        code: i16,
    },
    /// The user asked to stop.
    Interrupted,
}

impl Error {
    pub(super) fn lacks(key: ApiKey) -> Self {
        Self::Lacks(match key {
            ApiKey::Produce => "Produce, from version 3",
            ApiKey::Fetch => "Fetch, from version 4",
            ApiKey::Metadata => "Metadata",
            ApiKey::DeleteTopics => "DeleteTopics",
            _ => "a request that it advertises",
        })
    }
}

/// An error code with its name, such as `87 (InvalidRecord)`.
pub(crate) fn shown_code(code: i16) -> String {
    match ResponseError::try_from_code(code) {
        None | Some(ResponseError::Unknown(_)) => code.to_string(),
        Some(error) => format!("{code} ({error:?})"),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CONSENT: &str = "This sends malformed batches, which can crash a broker. If it is \
            your own test broker, say so with --own-test-broker";
        const PLAIN: &str = "batchfuzz needs a PLAINTEXT listener";
        match self {
            Self::NotLoopback(address) => {
                write!(f, "{address} is neither localhost nor a loopback address. {CONSENT}")
            }
            Self::AdvertisesElsewhere(address) => write!(
                f,
                "the broker advertises {address}, which is neither localhost nor a loopback \
                 address. {CONSENT}"
            ),
            Self::Unreachable(address, error) => write!(f, "cannot connect to {address}: {error}"),
            Self::NeedsTls => write!(f, "the listener needs TLS, and {PLAIN}"),
            Self::Mute => write!(
                f,
                "the listener did not answer an ApiVersions request. It may need TLS, or may not \
                 speak Kafka's protocol; {PLAIN}"
            ),
            Self::NeedsSasl(mechanisms) => {
                let mechanisms = printable(&mechanisms.join(", "));
                write!(f, "the listener needs SASL ({mechanisms}), and {PLAIN}")
            }
            Self::Lacks(request) => write!(f, "the broker does not take {request}"),
            Self::Closed => f.write_str("the broker closed the connection"),
            Self::TimedOut => f.write_str("the broker did not answer in time"),
            Self::Garbled(why) => write!(f, "the answer is no Kafka response: {}", printable(why)),
            Self::Refused { step, code } => {
                write!(f, "the broker would not {step}: error code {}", shown_code(*code))
            }
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}

impl std::error::Error for Error {}
