//! Amber's text coordinates: a title, the atom count, positions, perhaps velocities, and perhaps a line for the box.

use molkern_core::Cell;

use crate::error::Result;
use crate::fields::{self, real};
use crate::format::inpcrd_header;
use crate::source::Source;
use crate::stream::Draft;
use crate::system::Periodicity;

const WIDTH: usize = 12;
/// No box has a smaller angle. As a velocity, in Amber's unit of 20.455 Å/ps, no atom reaches it.
const LEAST_ANGLE: f64 = 10.0;

pub fn read(source: &Source, periodicity: Periodicity, frame: &mut Draft) -> Result<()> {
    let notices = &mut frame.notices;
    let header = inpcrd_header(source).ok_or_else(|| source.malformed("there is no atom count"))?;
    let count = header.split_whitespace().next().unwrap_or(header);
    let atoms = count.parse::<u32>().map_err(|_| source.expected("an atom count", count))? as usize;
    source.check_last_field(WIDTH)?;

    let body = source.after(header);
    let mut words = fields::numbers(body, WIDTH);
    let parse = |(at, word)| source.coordinate(word, at / 3);
    let values = words.by_ref().take(3 * atoms).enumerate().map(parse).collect::<Result<Vec<f64>>>()?;
    let last_line = fields::lines(body).next_back().unwrap_or(header);
    if values.len() < 3 * atoms {
        let found = values.len() / 3;
        let reason = format!("the file is cut short: it announces {atoms} atoms, but has coordinates for {found}");
        return Err(source.malformed_at(last_line, reason));
    }

    let extra = words.count();
    let last: Vec<&str> = fields::numbers(last_line, WIDTH).collect();
    let may_be_box = matches!(last.len(), 3 | 6) && (extra == last.len() || extra == values.len() + last.len());
    let cell = if may_be_box && extra == values.len() {
        // With one or two atoms, a line of velocities has as many numbers as a box.
        let is_velocity = |word: &&str| real(word).is_some_and(|value| value.abs() < LEAST_ANGLE);
        let is_box = if last.len() == 6 {
            !last[3..].iter().all(is_velocity)
        } else {
            matches!(periodicity, Periodicity::Periodic(_))
        };
        let cell = if is_box { read_box(source, &last, periodicity)? } else { None };
        let choice = if cell.is_some() { "a box" } else { "velocities" };
        notices
            .push(source.notice_at(last_line, format!("this could be a box or velocities, and is read as {choice}")));
        cell
    } else if may_be_box {
        let cell = read_box(source, &last, periodicity)?;
        if cell.is_none() {
            notices.push(source.notice_at(last_line, "the box is all zeros, and is ignored"));
        }
        cell
    } else if extra == 0 || extra == values.len() {
        None
    } else {
        let reason = format!(
            "the file is cut short, or its atom count is wrong: the {extra} numbers after the coordinates of {atoms} \
             atoms are neither velocities nor a box"
        );
        return Err(source.malformed_at(last_line, reason));
    };
    frame.positions.extend_from_slice(values.as_chunks().0);
    (frame.cell, frame.line) = (cell, Some(source.line(header)));
    Ok(())
}

/// Reads three lengths and three angles, or three lengths that take the topology's angles.
fn read_box(source: &Source, words: &[&str], periodicity: Periodicity) -> Result<Option<Cell>> {
    let parse = |word: &&str| real(word).ok_or_else(|| source.expected("a finite box length or angle", word));
    let values = words.iter().map(parse).collect::<Result<Vec<f64>>>()?;
    let lengths = [values[0], values[1], values[2]];
    if lengths == [0.0; 3] {
        return Ok(None);
    }
    let fail = |reason| Err(source.malformed_at(words[0], reason));
    let angles = match (&values[3..], periodicity) {
        (&[alpha, beta, gamma], _) => [alpha, beta, gamma],
        _ if !source.after(words[2]).contains('\n') => return fail("the file is cut short before the box's angles"),
        (_, Periodicity::Periodic(Some(cell))) => cell.angles(),
        (_, Periodicity::Periodic(None)) => {
            return fail("the box has no angles, and the prmtop does not determine them");
        }
        _ => [90.0; 3],
    };
    if angles.iter().any(|&angle| angle < LEAST_ANGLE) {
        return fail("this is not a box, for an angle is under 10°: the file may be cut short in its velocities");
    }
    source.cell(words[0], lengths, angles).map(Some)
}
