//! Prints what an id or a pasted message means.

use std::io::{self, Write};

use batchfuzz::diagnose::look_up;

use crate::finding::write_item;

/// False if `text` matches nothing.
pub fn explain(out: &mut impl Write, text: &str) -> io::Result<bool> {
    let found = look_up(text);
    for (topic, index) in found.iter().zip(0..) {
        writeln!(out, "{}{}", if index > 0 { "\n" } else { "" }, topic.id)?;
        if let Some(message) = topic.message {
            let class = topic.class.map(|class| format!("{class}: ")).unwrap_or_default();
            writeln!(out, "  kafka    {class}{message}")?;
        }
        let remark = topic.remark.as_deref().unwrap_or_default();
        write_item(out, "meaning", format!("{} {remark}", topic.meaning).trim_end())?;
        write_item(out, "remedy", topic.remedy)?;
    }
    Ok(!found.is_empty())
}
