//! Asks one of the judges in adapters/kafka, which answer each line of JSON with one of their own.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Judge {
    child: Child,
    questions: BufWriter<ChildStdin>,
    answers: BufReader<ChildStdout>,
}

impl Judge {
    /// Starts a class whose `main` calls `JsonLines.serve`. `options` are for the JVM.
    pub fn start(options: &[&str], class: &str) -> Result<Self> {
        let mut java = super::java(options, class);
        let mut child = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let questions = BufWriter::new(child.stdin.take().context("the judge has no input")?);
        let answers = BufReader::new(child.stdout.take().context("the judge has no output")?);
        Ok(Self { child, questions, answers })
    }

    /// The answers in order. The questions are sent without waiting, which is far quicker.
    pub fn ask_all<A: DeserializeOwned>(
        &mut self,
        questions: &[impl Serialize + Sync],
    ) -> Result<Vec<A>> {
        std::thread::scope(|scope| {
            // If the judge has died, the missing answer says so.
            scope.spawn(|| -> Result<()> {
                for question in questions {
                    serde_json::to_writer(&mut self.questions, question)?;
                    self.questions.write_all(b"\n")?;
                }
                Ok(self.questions.flush()?)
            });
            let mut lines = (&mut self.answers).lines();
            let mut answer = || {
                let line = lines.next().context("Kafka's judge ended without an answer")??;
                serde_json::from_str(&line).with_context(|| format!("Kafka's judge said {line}"))
            };
            let answers: Result<_> = questions.iter().map(|_| answer()).collect();
            // The sender could otherwise wait for ever on a full pipe.
            answers.inspect_err(|_| drop(self.child.kill()))
        })
    }
}

impl Drop for Judge {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
