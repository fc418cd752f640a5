//! Finding a table's header, and cutting the lines below it into cells.

use super::columns::likeness_to_header;
use crate::config::pattern;
use crate::config::yaml::{Mistake, Node, Place};
use indexmap::IndexSet;

/// A title, a date and empty rows may stand above the header.
const LINES_ABOVE_HEADER: usize = 30;

pub struct Table {
    pub header: Row,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub place: Place,
    pub cells: Vec<String>,
}

impl Row {
    fn on_line(index: usize, cells: Vec<String>) -> Row {
        let place = Place {
            line: index + 1,
            column: 1,
        };
        Row { place, cells }
    }

    /// Whether the row is empty, or a line that is drawn across the table.
    fn is_decoration(&self) -> bool {
        let is_drawn = |cell: &String| cell.chars().all(|c| "-+=: ".contains(c));
        self.cells.iter().all(is_drawn)
    }

    fn filled_columns(&self) -> Vec<usize> {
        let columns = 0..self.cells.len();
        columns
            .filter(|column| !self.cells[*column].is_empty())
            .collect()
    }
}

/// A table with commas, semicolons, tabs or bars between its cells. `None` if no line is the header of one.
pub fn with_separators(text: &str) -> Option<Table> {
    let mut candidates = Vec::new();
    for (index, line) in text.lines().enumerate().take(LINES_ABOVE_HEADER) {
        for separator in [',', ';', '\t', '|'] {
            if line.contains(separator) && !is_of_another_format(line, separator) {
                for row in records(line, separator, index) {
                    candidates.push((row, separator));
                }
            }
        }
    }
    let (header, separator) = likeliest_header(candidates)?;
    let below: String = text.split_inclusive('\n').skip(header.place.line).collect();
    let mut rows = records(&below, separator, header.place.line);
    rows.retain(|row| !row.is_decoration());
    // Below a title `#`, a cell such as `#1` is a row's number and not a comment.
    if header.cells[0] != "#" {
        rows.retain(|row| !row.cells[0].starts_with('#'));
    }
    // A first column may be titled `#`, or be empty. If the rows are not as wide, though, the line was a comment.
    let may_be_comment = header.cells[0] == "#" || (separator == ';' && header.cells[0].is_empty());
    let is_as_wide = |row: &Row| row.cells.len() == header.cells.len();
    if may_be_comment && !rows.iter().any(is_as_wide) {
        return None;
    }
    if separator == '\t' {
        rows.iter_mut().for_each(|row| drop_padding(row, &header));
    }
    Some(Table { header, rows })
}

/// Whether the line has a comment, or starts as a line of YAML, JSON or INI does.
fn is_of_another_format(line: &str, separator: char) -> bool {
    if pattern!(r#" #[^,;\t|"]"#).is_match(line) && !line.starts_with('|') {
        return true;
    }
    let first = line.split(separator).next().unwrap_or_default();
    if first.is_empty() {
        // An empty first column, unless it is an INI comment or JSON's indentation.
        return line.starts_with("; ") || line.contains(['{', '[', ':']);
    }
    first != "#" && pattern!(r"^[\s#;{\[-]|[:=]").is_match(first)
}

fn records(text: &str, separator: char, lines_above: usize) -> Vec<Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    // Reading cannot fail: the text is UTF-8, and rows may differ in length.
    for record in reader.into_records().flatten() {
        let start = record.position().expect("the reader sets it");
        let rest = &text[start.byte() as usize..];
        let empty_lines = rest.len() - rest.trim_start_matches('\n').len();
        let cells = record
            .iter()
            .map(|cell| cell.trim().trim_matches(['"', '`']).to_owned());
        let index = lines_above + start.line() as usize - 1 + empty_lines;
        rows.push(Row::on_line(index, cells.collect()));
    }
    rows
}

/// People line columns up with several tabs, which would count as empty cells.
fn drop_padding(row: &mut Row, header: &Row) {
    let titled = header.filled_columns();
    let filled = row.filled_columns();
    if filled.len() == titled.len() {
        let mut cells = vec![String::new(); header.cells.len()];
        for (to, from) in titled.into_iter().zip(filled) {
            cells[to] = row.cells[from].clone();
        }
        row.cells = cells;
    }
}

/// The first of the rows that have the most known titles, with what belongs to it.
fn likeliest_header<T>(candidates: Vec<(Row, T)>) -> Option<(Row, T)> {
    let likeness = |(row, _): &(Row, T)| likeness_to_header(&row.cells);
    let headers = candidates.into_iter().filter(|row| likeness(row) > 0);
    headers.rev().max_by_key(likeness)
}

/// A table with spaces between its cells, as programs print. `None` if no line is the header of one.
pub fn aligned(text: &str) -> Result<Option<Table>, Mistake> {
    let without_comment = |line| pattern!(r"\s#").split(line).next().unwrap_or_default();
    let lines = text.lines().map(without_comment).enumerate();
    let lines = lines.filter(|(_, line)| !line.trim_start().starts_with(['#', ';']));
    let mut candidates = Vec::new();
    for (index, line) in lines.clone().take(LINES_ABOVE_HEADER) {
        for cut in [phrases, words] {
            let (starts, cells): (Vec<usize>, _) = cut(line).into_iter().unzip();
            candidates.push((Row::on_line(index, cells), starts));
        }
    }
    let Some((header, starts)) = likeliest_header(candidates) else {
        return Ok(None);
    };
    let mut rows = Vec::new();
    for (index, line) in lines.skip_while(|(index, _)| *index < header.place.line) {
        let whole = Row::on_line(index, vec![line.trim().to_owned()]);
        if whole.is_decoration() {
            continue;
        }
        let Some(cells) = cells_under(&starts, line) else {
            let cause = format!(
                "this row does not fit the table's header on line {}",
                header.place.line
            );
            return Err(whole
                .place
                .mistake(cause)
                .suggest("separate the cells of every row with commas"));
        };
        rows.push(Row::on_line(index, cells));
    }
    Ok(Some(Table { header, rows }))
}

/// A line's cells, for a header whose titles begin at `starts`.
fn cells_under(starts: &[usize], line: &str) -> Option<Vec<String>> {
    let phrases = phrases(line);
    if phrases.len() == starts.len() {
        return Some(phrases.into_iter().map(|(_, cell)| cell).collect());
    }
    if let Some(cells) = cells_in_place(starts, phrases) {
        return Some(cells);
    }
    let words = words(line);
    if words.len() == starts.len() {
        return Some(words.into_iter().map(|(_, cell)| cell).collect());
    }
    None
}

/// The cells of a row in which some are empty. Each of the others must stand below its title, and end before the next.
fn cells_in_place(starts: &[usize], phrases: Vec<(usize, String)>) -> Option<Vec<String>> {
    let mut cells = vec![String::new(); starts.len()];
    for (start, cell) in phrases {
        let column = starts.iter().position(|title| *title == start)?;
        let next_title = starts.get(column + 1);
        if next_title.is_some_and(|next| start + cell.len() > *next) {
            return None;
        }
        cells[column] = cell;
    }
    Some(cells)
}

/// Text that two or more spaces set apart, with the position at which each piece begins.
fn phrases(line: &str) -> Vec<(usize, String)> {
    pieces(pattern!(r"\S+( \S+)*"), line)
}

fn words(line: &str) -> Vec<(usize, String)> {
    pieces(pattern!(r"\S+"), line)
}

fn pieces(piece: &regex::Regex, line: &str) -> Vec<(usize, String)> {
    let found = piece.find_iter(line);
    found
        .map(|found| (found.start(), found.as_str().to_owned()))
        .collect()
}

/// A YAML or JSON list of objects, whose keys are the titles. A list of values becomes one cell, with commas.
pub fn of_objects(list: &Node) -> Table {
    /// Keeps a file with ever new keys from making a huge table.
    const MAX_COLUMNS: usize = 200;
    let titles: IndexSet<&str> = list.items().iter().flat_map(Node::keys).collect();
    let titles = Vec::from_iter(titles.into_iter().take(MAX_COLUMNS).map(String::from));
    let cell = |object: &Node, title: &str| {
        let values = object.get(title).map(Node::items).unwrap_or_default();
        Vec::from_iter(values.iter().filter_map(Node::as_text)).join(",")
    };
    let row = |object: &Node| Row {
        place: object.place,
        cells: titles.iter().map(|title| cell(object, title)).collect(),
    };
    Table {
        rows: list.items().iter().map(row).collect(),
        header: Row {
            place: list.place,
            cells: titles,
        },
    }
}
