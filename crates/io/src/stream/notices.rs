//! Keeps notices from repeating with every frame.

use std::collections::HashSet;

/// The kinds of notice that have been given. Those of one file that differ only in their numbers are of one kind.
#[derive(Default)]
pub struct Notices {
    given: HashSet<String>,
}

impl Notices {
    /// Keeps the first notice of each kind.
    pub fn sift(&mut self, mut notices: Vec<String>) -> Vec<String> {
        notices.dedup();
        notices.retain(|notice| self.given.insert(kind(notice)));
        notices
    }
}

/// A notice starts with its file's path, whose digits matter.
fn kind(notice: &str) -> String {
    let end_of_path = [", line ", ": "].iter().filter_map(|mark| notice.find(mark)).min().unwrap_or(0);
    let (path, text) = notice.split_at(end_of_path);
    path.chars().chain(text.chars().filter(|c| !c.is_ascii_digit())).collect()
}
