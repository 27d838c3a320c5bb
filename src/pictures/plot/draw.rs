//! Lays a plot out: panels of lines, then rows of bands, over one time axis.

use plotters::style::text_anchor::HPos;
use plotters::style::{RGBColor, WHITE};

use super::Plot;
use super::axis::{time_ticks, value_ticks};
use super::canvas::{Canvas, Drawn, LETTER, Point};
use super::series::{Role, Series};
use super::track::{Column, Track};
use crate::program::Millis;
use crate::trace::TracePrinter;
use crate::value::Type;

/// The names take this much on the left, and the data this much beside them.
const LEFT: i32 = 230;
const WIDTH: i32 = 900;
const MARGIN: i32 = 14;
const PANEL: i32 = 118;
const ROW: i32 = 20;
const AXIS: i32 = 24;
/// Pixels between the points of a line.
const STRIDE: i32 = 2;

const INK: RGBColor = RGBColor(33, 37, 41);
const FAINT: RGBColor = RGBColor(108, 117, 125);
const GRID: RGBColor = RGBColor(222, 226, 230);
const PAPER: RGBColor = RGBColor(246, 247, 249);
const RUN: RGBColor = RGBColor(110, 120, 150);
const FAILED: RGBColor = RGBColor(198, 40, 40);
/// The colours of a panel's lines, which the colour-blind can tell apart too.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 140, 100),
    RGBColor(180, 90, 150),
    RGBColor(170, 125, 0),
];

enum Strip<'a> {
    Lines(Vec<&'a Series>),
    Band(&'a Series),
    Runs(&'a str, &'a Track),
    Heading(String),
}

impl Strip<'_> {
    fn height(&self) -> i32 {
        if let Self::Lines(_) = self { PANEL } else { ROW }
    }
}

pub fn draw(plot: &Plot, trace: &TracePrinter) -> Drawn<String> {
    let strips = strips(plot);
    let top = MARGIN + AXIS;
    let bottom = top + strips.iter().map(Strip::height).sum::<i32>();
    let place = |at: Millis| LEFT + (at as f64 / plot.end as f64 * f64::from(WIDTH)) as i32;
    let ticks = time_ticks(trace, plot.end).into_iter().map(|(at, label)| (place(at), label));
    let ticks: Vec<_> = ticks.collect();
    Canvas::paint((LEFT + WIDTH + 3 * MARGIN, bottom + AXIS + MARGIN), |canvas| {
        canvas.text(&plot.title, (MARGIN, top - AXIS / 2), HPos::Left, INK, LEFT - 4 * MARGIN)?;
        for (x, label) in &ticks {
            canvas.line([(*x, top), (*x, bottom)], GRID, 1)?;
            for y in [top - AXIS / 2, bottom + AXIS / 2] {
                canvas.text(label, (*x, y), HPos::Center, FAINT, LEFT)?;
            }
        }
        let mut painter = Painter { canvas, end: plot.end, top };
        for strip in &strips {
            match strip {
                Strip::Lines(all) => painter.lines(all)?,
                Strip::Band(series) => painter.band(series)?,
                Strip::Runs(name, track) => painter.runs(name, track)?,
                Strip::Heading(text) => {
                    canvas.text(text, (MARGIN, painter.top + ROW / 2), HPos::Left, FAINT, WIDTH)?
                }
            }
            painter.top += strip.height();
        }
        Ok(())
    })
}

fn strips(plot: &Plot) -> Vec<Strip<'_>> {
    let mut strips = Vec::new();
    let roles = [
        (Role::Sense, "SENSES"),
        (Role::Pheromone, "PHEROMONES"),
        (Role::State, "STATES"),
        (Role::Output, "OUTPUTS"),
    ];
    for (role, heading) in roles {
        let all = || plot.series.iter().filter(|series| series.role == role);
        let mut panels: Vec<Vec<&Series>> = Vec::new();
        for series in all().filter(|series| series.is_line()) {
            let fits = |panel: &&mut Vec<&Series>| {
                panel.len() < COLOURS.len() && scale(panel[0]) == scale(series)
            };
            match panels.iter_mut().find(fits) {
                Some(panel) => panel.push(series),
                None => panels.push(vec![series]),
            }
        }
        strips.extend(all().next().map(|_| Strip::Heading(heading.into())));
        strips.extend(panels.into_iter().map(Strip::Lines));
        strips.extend(all().filter(|series| !series.is_line()).map(Strip::Band));
    }
    strips.extend((!plot.runs.is_empty()).then(|| Strip::Heading("RUNS".into())));
    strips.extend(plot.runs.iter().map(|(name, runs)| Strip::Runs(name, &runs.track)));
    strips.extend(
        (plot.surplus > 0)
            .then(|| Strip::Heading(format!("{} more values are not shown", plot.surplus))),
    );
    strips.extend(plot.has_more_runs.then(|| Strip::Heading("More runs are not shown".into())));
    strips
}

/// Lines share a panel if they have one unit or, with none, one name in different agents.
fn scale(series: &Series) -> (Option<String>, Option<String>) {
    match &series.ty {
        Type::Quantity(unit) => (Some(unit.0.to_string()), None),
        Type::Duration => (Some("s".into()), None),
        _ => (None, series.title().rsplit('.').next().map(String::from)),
    }
}

struct Painter<'a, 'b> {
    canvas: &'a Canvas<'b>,
    end: Millis,
    /// The top of the current strip.
    top: i32,
}

impl Painter<'_, '_> {
    fn lines(&self, all: &[&Series]) -> Drawn {
        let (top, bottom) = (self.top + 3, self.top + PANEL - 7);
        self.canvas.line([(LEFT, top), (LEFT, bottom), (LEFT + WIDTH, bottom)], FAINT, 1)?;
        let resample =
            |series: &&Series| series.track.resample(self.end, (WIDTH / STRIDE) as usize);
        let lines: Vec<_> = all.iter().map(resample).collect();
        let known = || lines.iter().flatten().filter(|column| column.known > 0);
        let min = known().map(|it| it.min).reduce(f64::min).unwrap_or(0.0);
        let max = known().map(|it| it.max).reduce(f64::max).unwrap_or(0.0);
        let ((low, high), ticks) = value_ticks(min, max);
        let y = |value: f64| {
            bottom
                - (((value - low) / (high - low)).clamp(0.0, 1.0) * f64::from(bottom - top)).round()
                    as i32
        };
        for (tick, label) in &ticks {
            self.canvas.line([(LEFT, y(*tick)), (LEFT + WIDTH, y(*tick))], GRID, 1)?;
            self.canvas.text(label, (LEFT - 6, y(*tick)), HPos::Right, FAINT, LEFT)?;
        }
        let ticks_width =
            ticks.iter().map(|(_, label)| label.len() as i32 * LETTER).max().unwrap_or(0);
        for (place, (series, colour)) in all.iter().zip(COLOURS).enumerate() {
            let unit = scale(series)
                .0
                .map(|unit| format!(" ({})", unit.replace("degC", "°C").replace("degF", "°F")));
            let name = series.title() + &unit.unwrap_or_default();
            let (at, room) = (top + 10 + place as i32 * 18, LEFT - 2 * MARGIN - ticks_width);
            self.canvas.text(&name, (2 * MARGIN, at), HPos::Left, colour, room)?;
        }
        // The first is drawn last, so that it is on top.
        lines
            .iter()
            .zip(COLOURS)
            .rev()
            .try_for_each(|(columns, colour)| self.line(columns, colour, &y))
    }

    /// Goes through the mean of each column, and shades its extremes. It breaks at every gap.
    fn line(&self, columns: &[Column], colour: RGBColor, y: &dyn Fn(f64) -> i32) -> Drawn {
        let mut placed: Vec<_> =
            (LEFT..).step_by(STRIDE as usize).zip(columns.iter().copied()).collect();
        // The column in which a gap ends begins the next line.
        for at in 1..placed.len() {
            if placed[at - 1].1.known == 0 {
                placed[at].1.unknown = 0;
            }
        }
        // Any other column that is partly unknown ends a line.
        for piece in placed.chunk_by(|(_, a), (_, b)| a.known > 0 && a.unknown == 0 && b.known > 0)
        {
            let (last, closing) = piece[piece.len() - 1];
            let end = last + if closing.unknown > 0 { STRIDE / 2 } else { STRIDE };
            let trace = |of: fn(&Column) -> f64| {
                let points = piece.iter().map(|(x, column)| (*x, y(of(column))));
                without_flats(points.chain([(end, y(of(&closing)))]))
            };
            if closing.known == 0 {
                continue;
            }
            if piece.iter().any(|(_, column)| y(column.min) - y(column.max) > 2) {
                let outline =
                    trace(|it| it.max).into_iter().chain(trace(|it| it.min).into_iter().rev());
                self.canvas.shade(outline.collect(), colour)?;
            }
            self.canvas.line(trace(|it| it.mean), colour, 2)?;
        }
        Ok(())
    }

    /// Coloured while it is on, thin while it is off, and blank while it is unknown.
    fn band(&self, series: &Series) -> Drawn {
        self.name(&series.title())?;
        for (left, right, level) in self.stretches(&series.track) {
            let Some(place) = level.checked_sub(1) else {
                self.canvas
                    .rectangle([(left, self.top + ROW - 5), (right, self.top + ROW - 3)], FAINT)?;
                continue;
            };
            self.block(left, right, COLOURS[place % COLOURS.len()])?;
            if let Some(label) = series.labels.get(place).filter(|_| series.ty != Type::Bool)
                && right - left > 4 * LETTER
            {
                let (at, room) = ((left + 4, self.top + ROW / 2), right - left - LETTER);
                self.canvas.text(&label.to_string(), at, HPos::Left, WHITE, room)?;
            }
        }
        Ok(())
    }

    fn runs(&self, name: &str, track: &Track) -> Drawn {
        self.name(name)?;
        self.block(LEFT, LEFT + WIDTH, PAPER)?;
        let mut stretches = self.stretches(track).into_iter();
        stretches.try_for_each(|(left, right, level)| {
            self.block(left, right.max(left + 2), if level > 1 { FAILED } else { RUN })
        })
    }

    fn name(&self, name: &str) -> Drawn {
        self.canvas.text(name, (2 * MARGIN, self.top + ROW / 2), HPos::Left, INK, LEFT - 2 * MARGIN)
    }

    fn block(&self, left: i32, right: i32, colour: RGBColor) -> Drawn {
        self.canvas.rectangle([(left, self.top + 3), (right, self.top + ROW - 3)], colour)
    }

    /// From where to where a track is at each level. In one pixel, the highest wins.
    fn stretches(&self, track: &Track) -> Vec<(i32, i32, usize)> {
        let level = |it: Column| {
            (it.known > 0 && (it.unknown == 0 || it.max > 0.0)).then_some(it.max as usize)
        };
        let levels: Vec<_> =
            (LEFT..).zip(track.resample(self.end, WIDTH as usize).into_iter().map(level)).collect();
        let stretches = levels.chunk_by(|a, b| a.1 == b.1);
        stretches.filter_map(|it| Some((it[0].0, it[0].0 + it.len() as i32, it[0].1?))).collect()
    }
}

/// Leaves out the points in the middle of a level stretch.
fn without_flats(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut kept: Vec<Point> = Vec::new();
    for point in points {
        if matches!(kept[..], [.., a, b] if a.1 == point.1 && b.1 == point.1) {
            kept.pop();
        }
        kept.push(point);
    }
    kept
}
