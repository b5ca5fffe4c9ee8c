//! The default detector. Untrained so far: it knows three phrases, enough to wire the commands to.

use bartizan_request::Field;

use crate::{Class, Hit};

pub struct Cascade {}

impl Cascade {
    pub fn embedded() -> Self {
        Self {}
    }

    pub fn examine(&self, field: &Field<'_>, _floor: f32, report: &mut dyn FnMut(Hit)) {
        let phrases = [
            ("<script>alert", Class::Xss),
            ("' OR 1=1", Class::Sqli),
            ("../etc/passwd", Class::Traversal),
        ];
        for (phrase, class) in phrases {
            if let Some(at) = memchr::memmem::find(field.text, phrase.as_bytes()) {
                report(Hit { class, score: 1.0, span: at..at + phrase.len() });
            }
        }
    }
}
