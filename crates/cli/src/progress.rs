//! The progress bar, and the notices that frames give rise to.

use std::cell::RefCell;
use std::fmt::Display;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};

use crate::{console, team};

/// The bar's length, since only the fraction done is known.
const STEPS: u64 = 10_000;

#[derive(Serialize, Deserialize)]
pub struct Notice {
    /// Only the first of a kind is shown.
    kind: Option<String>,
    text: String,
}

/// By default it shows nothing, and keeps the notices for the one that does.
#[derive(Default)]
pub struct Progress {
    bar: Option<ProgressBar>,
    kept: RefCell<Vec<Notice>>,
    given: RefCell<Vec<String>>,
}

impl Progress {
    /// With a bar on standard error, if that is a terminal.
    pub fn new(has_end: bool) -> Self {
        if !team::is_leader() {
            return Self::without_bar();
        }
        let template =
            if has_end { "{wide_bar} {percent:>3}%  {msg}, {eta} left" } else { "{spinner} {msg}, {elapsed}" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar =
            ProgressBar::new(STEPS).with_style(style).with_message("0 frames").with_finish(ProgressFinish::AndClear);
        Self { bar: Some(bar), ..Self::default() }
    }

    pub fn without_bar() -> Self {
        Self { bar: Some(ProgressBar::hidden()), ..Self::default() }
    }

    pub fn update(&self, frames: usize, fraction: Option<f64>) {
        if let Some(bar) = self.bar.as_ref().filter(|bar| !bar.is_hidden()) {
            bar.set_message(console::counted(frames, "frame"));
            bar.set_position((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
        }
    }

    /// Shows a notice without tearing the bar.
    pub fn notice(&self, message: impl Display) {
        self.give(Notice { kind: None, text: message.to_string() });
    }

    /// Calls `find` until it has had something to say. Only the first frame's notice of this kind is shown.
    pub fn once(&self, kind: &str, find: impl FnOnce() -> Option<String>) {
        if let Some(text) = (!self.is_given(kind)).then(find).flatten() {
            self.give(Notice { kind: Some(kind.into()), text });
        }
    }

    pub fn is_given(&self, kind: &str) -> bool {
        self.given.borrow().iter().any(|given| given == kind)
    }

    pub fn give(&self, notice: Notice) {
        if notice.kind.as_ref().is_some_and(|kind| self.is_given(kind)) {
            return;
        }
        self.given.borrow_mut().extend(notice.kind.clone());
        match &self.bar {
            Some(bar) => bar.suspend(|| console::notice(notice.text)),
            None => self.kept.borrow_mut().push(notice),
        }
    }

    pub fn take_kept(&self) -> Vec<Notice> {
        self.kept.take()
    }
}
