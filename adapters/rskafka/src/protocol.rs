//! The adapter protocol. Nothing in this file depends on the client.

use std::error::Error;
use std::{io, panic};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// Greets, then answers each request with `verdict` until the input ends.
pub fn serve(greeting: &Value, verdict: fn(Vec<u8>) -> Value) -> Result<(), Box<dyn Error>> {
    // A panic is reported in the reply.
    panic::set_hook(Box::new(|_| {}));
    println!("{greeting}");
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let data = request["data"].as_str().ok_or("a request has no data")?;
        let data = BASE64_STANDARD.decode(data)?;
        let mut reply = panic::catch_unwind(|| verdict(data)).unwrap_or_else(|payload| {
            let formatted = payload.downcast_ref::<String>().map(String::as_str);
            let literal = payload.downcast_ref::<&str>().copied();
            json!({ "crash": formatted.or(literal).unwrap_or("panic") })
        });
        reply["id"] = request["id"].clone();
        println!("{reply}");
    }
    Ok(())
}

pub fn acceptance(records: &[Value], next_offset: Option<i64>) -> Value {
    let next_offset = next_offset.map(|offset| offset.to_string());
    json!({ "records": records, "next_offset": next_offset, "error": null })
}

pub fn refusal(class: &str, message: &str) -> Value {
    json!({ "records": [], "next_offset": null, "error": { "class": class, "message": message } })
}

pub fn encode_bytes(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}
