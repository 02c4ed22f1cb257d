//! The grammar. It groups as VMD and MDAnalysis both do. Where they differ, it refuses and spells out both ways.

use super::error::{Result, SelectionError, Span, nearest, shorten};
use super::syntax::{FOREIGN, Field, KEYWORDS, Keyword, Node, NodeKind, keyword};
use super::tokens::{Kind, Token, split};
use super::values::{Test, Value};

/// Bounds the recursion of parsing and of everything that walks the tree.
const MAX_DEPTH: usize = 50;
/// Room for a million indices.
const MAX_BYTES: usize = 8 << 20;
/// Each term or name can cost a pass over the atoms. Numbers are looked up, so they do not count.
const MAX_TERMS: usize = 10_000;
/// Each costs a search in every frame.
const MAX_DISTANCES: usize = 256;

/// Returns the tree, and a notice for each grouping that its writer may not expect.
pub(super) fn parse(text: &str) -> Result<(Node, Vec<String>)> {
    if text.len() > MAX_BYTES {
        let reason = format!("the selection is longer than {} MiB; write ranges, such as `1 to 5`", MAX_BYTES >> 20);
        return Err(SelectionError::new(text, &(0..text.len()), reason));
    }
    let mut parser =
        Parser { text, tokens: split(text)?, next: 0, depth: 0, terms: 0, distances: 0, groupings: Vec::new() };
    let (root, _) = parser.chain()?;
    match parser.take() {
        Token { kind: Kind::End, .. } => Ok((root, parser.groupings)),
        stray => Err(parser.error(&stray.span, "this parenthesis closes nothing")),
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    /// How many terms and names, and how many distances, have been read.
    terms: usize,
    distances: usize,
    groupings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Joint {
    And,
    Or,
    /// The `and` that VMD's `water within 5 of protein` leaves out.
    Implied,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn peek_keyword(&self) -> Option<Keyword> {
        self.peek().word().and_then(keyword)
    }

    /// Stays on the last token.
    fn take(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Span {
        start..self.tokens[self.next - 1].span.end
    }

    fn error(&self, span: &Span, reason: impl Into<String>) -> SelectionError {
        SelectionError::new(self.text, span, reason)
    }

    fn piece(&self, span: Span) -> String {
        shorten(self.text[span].trim())
    }

    /// Terms up to a closing parenthesis or the end, and whether an `and` or an `or` stands between them.
    ///
    /// In VMD `and` binds tighter than `or`, while MDAnalysis goes from left to right. They agree until an `and` follows
    /// an `or`.
    fn chain(&mut self) -> Result<(Node, bool)> {
        let start = self.peek().span.start;
        let (mut terms, mut has_or, mut has_word) = (vec![self.term()?], false, false);
        while !matches!(self.peek().kind, Kind::Close | Kind::End) {
            let (before, at) = (self.since(start), self.peek().span.clone());
            let last = terms[terms.len() - 1].span.clone();
            let joint = self.joint()?;
            let term = self.term()?;
            // In VMD, a `not` reaches over an implied `and`.
            let negated = self.text[last.clone()].strip_prefix("not").filter(|_| joint == Joint::Implied);
            let parts = match negated {
                Some(rest) => Some((last.start..last.end - rest.len(), last.end - rest.len()..last.end)),
                None => (has_or && joint != Joint::Or).then_some((start..last.start, last)),
            };
            if let Some((head, last)) = parts {
                let [head, last, next] = [head, last, term.span].map(|span| self.piece(span));
                let groupings = format!("`({head} {last}) and {next}` or `{head} ({last} and {next})`");
                return Err(self.error(&at, format!("this can be read in two ways; write {groupings}")));
            }
            if joint == Joint::Or && !has_or && terms.len() > 1 {
                terms = vec![Node { kind: NodeKind::And(terms), span: before }];
            }
            has_or |= joint == Joint::Or;
            has_word |= joint != Joint::Implied;
            terms.push(term);
        }
        if terms.len() == 1 {
            return Ok((terms.remove(0), false));
        }
        let kind = if has_or { NodeKind::Or(terms) } else { NodeKind::And(terms) };
        Ok((Node { kind, span: self.since(start) }, has_word))
    }

    fn joint(&mut self) -> Result<Joint> {
        let joint = match self.peek_keyword() {
            Some(Keyword::And) => Joint::And,
            Some(Keyword::Or) => Joint::Or,
            Some(Keyword::Within { .. } | Keyword::Around) => return Ok(Joint::Implied),
            _ => {
                let token = self.peek();
                let reason = match token.word().and_then(|word| nearest(word, ["and", "or"])) {
                    Some(near) => format!("expected `and` or `or`; did you mean `{near}`?"),
                    None => format!("expected `and` or `or` before this{}", self.hint_at_value_before()),
                };
                return Err(self.error(&token.span, reason));
            }
        };
        self.take();
        Ok(joint)
    }

    /// A mistyped `and` passes for one more name in a list, and is noticed only at the next keyword.
    fn hint_at_value_before(&self) -> String {
        let hint = |word| nearest(word, ["and", "or"]).map(|near| format!("; did you mean `{near}` for `{word}`?"));
        self.tokens[self.next - 1].word().and_then(hint).unwrap_or_default()
    }

    fn count_term(&mut self, span: &Span) -> Result<()> {
        self.terms += 1;
        if self.terms <= MAX_TERMS {
            return Ok(());
        }
        let advice = "list numbers after one keyword, as in `resid 1 5 9`, and match names with wildcards";
        Err(self.error(span, format!("the selection has more than {MAX_TERMS} terms and names; {advice}")))
    }

    fn term(&mut self) -> Result<Node> {
        let token = self.take();
        self.count_term(&token.span)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(&token.span, format!("the selection is nested more than {MAX_DEPTH} deep")));
        }
        let kind = match token.word().and_then(keyword) {
            Some(Keyword::Class(class)) => NodeKind::Class(class),
            Some(Keyword::Field(field)) => NodeKind::Match(field, self.values(field, token.text)?),
            Some(Keyword::Not) => NodeKind::Not(Box::new(self.term()?)),
            Some(Keyword::Within { keep_sources }) => {
                let distance = self.distance()?;
                self.expect("of", "within 5 of protein")?;
                NodeKind::Within { distance, keep_sources, sources: self.operand(&token)? }
            }
            Some(Keyword::Around) => {
                NodeKind::Within { distance: self.distance()?, keep_sources: false, sources: self.operand(&token)? }
            }
            Some(Keyword::Same) => {
                let field = self.shared_field()?;
                self.expect("as", "same residue as name CA")?;
                NodeKind::Same(field, self.operand(&token)?)
            }
            Some(Keyword::ByResidue) => NodeKind::Same(Field::Residue, self.operand(&token)?),
            _ if token.kind == Kind::Open => {
                let (inner, _) = self.chain()?;
                if self.take().kind != Kind::Close {
                    return Err(self.error(&token.span, "this parenthesis is never closed"));
                }
                inner.kind
            }
            _ => return Err(self.error(&token.span, not_a_term(&token))),
        };
        self.depth -= 1;
        Ok(Node { kind, span: self.since(token.span.start) })
    }

    /// In both VMD and MDAnalysis it runs on over any `and` or `or`, which its writer does not always mean.
    fn operand(&mut self, first: &Token) -> Result<Box<Node>> {
        let head = self.since(first.span.start);
        let (operand, runs_on) = self.chain()?;
        if runs_on {
            let [head, rest] = [head, operand.span.clone()].map(|span| self.piece(span));
            self.groupings.push(format!("`{head}` takes all that follows it, so this is `{head} ({rest})`"));
        }
        Ok(Box::new(operand))
    }

    fn expect(&mut self, word: &str, example: &str) -> Result<()> {
        let token = self.take();
        if token.word() == Some(word) {
            return Ok(());
        }
        Err(self.error(&token.span, format!("expected `{word}`, as in `{example}`")))
    }

    fn distance(&mut self) -> Result<f64> {
        let token = self.take();
        self.distances += 1;
        if self.distances > MAX_DISTANCES {
            let advice = "join those that are equal, as in `within 5 of (protein or ion)`";
            return Err(
                self.error(&token.span, format!("the selection has more than {MAX_DISTANCES} distances; {advice}"))
            );
        }
        let distance = token.word().and_then(|word| word.parse().ok()).filter(|r: &f64| r.is_finite() && *r >= 0.0);
        distance.ok_or_else(|| self.error(&token.span, "expected a distance in Å, zero or more"))
    }

    fn shared_field(&mut self) -> Result<Field> {
        let token = self.take();
        match token.word().and_then(keyword) {
            Some(Keyword::Field(field)) => Ok(field),
            _ => Err(self.error(&token.span, "expected `residue`, `molecule`, `chain` or another keyword with values")),
        }
    }

    fn values(&mut self, field: Field, keyword: &str) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        while let Some(token) = self.value()? {
            if !field.is_numeric() {
                self.count_term(&token.span)?;
            }
            let numbers = field.is_numeric() || field == Field::Type;
            let test = if self.peek().word().is_some_and(|word| word == "to" || numbers && [":", "-"].contains(&word)) {
                self.take();
                let high = self.value()?.ok_or_else(|| self.error(&self.peek().span, "expected the range's end"))?;
                Test::between(field, token.text, high.text)
            } else {
                Test::parse(field, &token)
            };
            let span = self.since(token.span.start);
            values.push(Value { test: test.map_err(|reason| self.error(&span, reason))?, span });
        }
        if values.is_empty() {
            let hint = if self.peek().word().is_some() { "; quote a name that is also a keyword" } else { "" };
            return Err(self.error(&self.peek().span, format!("expected a value after `{keyword}`{hint}")));
        }
        Ok(values)
    }

    /// Takes the next token if it can be in a list.
    fn value(&mut self) -> Result<Option<Token<'a>>> {
        let token = self.peek();
        match token.word() {
            Some(word) if keyword(word).is_some() => Ok(None),
            Some(word) if FOREIGN.contains(&word) => Err(self.error(&token.span, not_a_term(token))),
            Some(word) if ["and", "or", "not"].iter().any(|operator| operator.eq_ignore_ascii_case(word)) => {
                let lower = word.to_lowercase();
                Err(self.error(&token.span, format!("write `{lower}` in lower case, or '{word}' if it is a name")))
            }
            _ if matches!(token.kind, Kind::Open | Kind::Close | Kind::End) => Ok(None),
            _ => Ok(Some(self.take())),
        }
    }
}

fn not_a_term(token: &Token) -> String {
    const EXPECTED: &str = "expected a selection, such as `name OW`, `resid 1 to 5` or `protein`";
    let Some(word) = token.word().filter(|word| keyword(word).is_none()) else { return EXPECTED.into() };
    let shown = shorten(word);
    if FOREIGN.contains(&word) || ["x", "y", "z"].contains(&word) {
        return format!("molkern's selections do not have `{shown}`");
    }
    let elements = [("carbon", "C"), ("nitrogen", "N"), ("oxygen", "O"), ("sulfur", "S")];
    if let Some((_, symbol)) = elements.iter().find(|element| element.0 == word) {
        return format!("molkern's selections do not have `{shown}`; write `element {symbol}`");
    }
    // Short words in capitals, such as OW or NA, are likelier to be names than slips.
    let is_name = word.len() <= 4 && !word.contains(char::is_lowercase) && keyword(&word.to_lowercase()).is_none();
    match nearest(word, KEYWORDS.iter().map(|entry| entry.0)).filter(|_| !is_name) {
        Some(near) => format!("`{shown}` is not a keyword; did you mean `{near}`?"),
        None if word.parse::<i64>().is_ok() => {
            format!("a number needs a keyword, as in `resid {shown}` or `index {shown}`")
        }
        None => format!("`{shown}` is not a keyword; a name needs one, as in `name {shown}` or `resname {shown}`"),
    }
}
