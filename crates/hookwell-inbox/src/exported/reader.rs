//! Reading an exported file, a line at a time.

use std::io::{BufRead, Read};

use hookwell_core::json::without_bom;
use serde_json::{Map, Value};

use super::{ExportedEvent, ExportedSettings};
use crate::AdminError;

/// Room for the largest body that a provider sends, with every byte escaped.
const LONGEST_LINE: usize = 256 << 20;

/// A line of an exported file. It has an event, settings or both.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ExportLine {
    /// The application that it was exported from.
    pub consumer: Option<String>,
    /// The event.
    pub event: Option<ExportedEvent>,
    /// Its member `settings`, which only the first and the last line of a whole inbox have.
    pub settings: Option<ExportedSettings>,
}

/// The checked lines of a file from `hookwell inbox export`. An error names its line, and is the
/// last item.
#[derive(Debug)]
pub struct ExportReader<R> {
    input: Option<R>,
    lines_read: u64,
}

impl<R: BufRead> ExportReader<R> {
    /// Reads from `input`. Blank lines are skipped.
    pub fn new(input: R) -> Self {
        Self { input: Some(input), lines_read: 0 }
    }

    fn read_line(&mut self) -> Result<Option<ExportLine>, String> {
        let mut bytes = Vec::new();
        while let Some(input) = &mut self.input {
            self.lines_read += 1;
            bytes.clear();
            let read = input.take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut bytes);
            match read.map_err(|error| format!("it can't be read: {error}"))? {
                0 => break,
                1..=LONGEST_LINE => {}
                _ => return Err(format!("it is over the limit of {} MiB", LONGEST_LINE >> 20)),
            }
            let line = without_bom(&bytes).trim_ascii();
            if !line.is_empty() {
                return parse(line).map(Some);
            }
        }
        Ok(None)
    }
}

impl<R: BufRead> Iterator for ExportReader<R> {
    type Item = Result<ExportLine, AdminError>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.read_line().map_err(|problem| {
            self.input = None;
            AdminError::bad_input(format!("line {}: {problem}", self.lines_read))
        });
        line.transpose()
    }
}

fn parse(line: &[u8]) -> Result<ExportLine, String> {
    match line {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => return Err("it is UTF-16; save it as UTF-8".into()),
        [0x1F, 0x8B, ..] => return Err("it is compressed; pass it through gunzip".into()),
        [b'{', ..] => {}
        _ => return Err("wanted one JSON object a line, as `export` writes them".into()),
    }
    let mut object: Map<String, Value> = serde_json::from_slice(line).map_err(|error| {
        if error.is_eof() {
            "it ends in the middle of an object; an export has each on one line".into()
        } else {
            format!("it is not valid JSON, at column {}", error.column())
        }
    })?;
    if object.contains_key("snapshot") {
        return Err("it comes from `list` or `show`; use `export`".into());
    }
    let consumer = object.get("consumer").and_then(Value::as_str).map(String::from);
    let settings = object.remove("settings").map(read).transpose()?;
    if settings.is_some() && object.keys().all(|name| name == "consumer") {
        return Ok(ExportLine { consumer, event: None, settings });
    }
    let event: ExportedEvent = read(object.into())?;
    event.check().map_err(|error| error.to_string())?;
    Ok(ExportLine { consumer, event: Some(event), settings })
}

fn read<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| error.to_string().replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::ExportReader;

    #[test]
    fn an_error_has_none_of_a_senders_control_characters() {
        for line in [
            r#"{"source":"shop","id":"a\n\u001b[2J"}"#,
            r#"{"source":"shop","id":"a","body":"","copies":[{"state":"a\n\u001b[2J"}]}"#,
        ] {
            let error = ExportReader::new(line.as_bytes()).next().unwrap().unwrap_err().to_string();
            assert!(error.contains("[2J") && !error.contains(char::is_control), "{error:?}");
        }
    }
}
