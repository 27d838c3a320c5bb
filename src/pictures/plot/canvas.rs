//! The few shapes that a plot is made of, in pixels.

use std::io;

use plotters::coord::Shift;
use plotters::drawing::DrawingAreaErrorKind;
use plotters::prelude::{
    Color, DrawingArea, IntoDrawingArea, IntoFont, PathElement, Polygon, RGBColor, Rectangle,
    SVGBackend, Text, WHITE,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub type Point = (i32, i32);
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<io::Error>>;

/// About how wide a character is.
pub const LETTER: i32 = 7;

pub struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

impl Canvas<'_> {
    pub fn paint(size: Point, paint: impl FnOnce(&Canvas) -> Drawn) -> Drawn<String> {
        let mut svg = String::new();
        let area =
            SVGBackend::with_string(&mut svg, (size.0 as u32, size.1 as u32)).into_drawing_area();
        area.fill(&WHITE)?;
        let canvas = Canvas(area);
        paint(&canvas)?;
        canvas.0.present()?;
        drop(canvas);
        Ok(svg)
    }

    pub fn rectangle(&self, corners: [Point; 2], colour: RGBColor) -> Drawn {
        self.0.draw(&Rectangle::new(corners, colour.filled()))
    }

    pub fn line(&self, points: impl Into<Vec<Point>>, colour: RGBColor, width: u32) -> Drawn {
        self.0.draw(&PathElement::new(points, colour.stroke_width(width)))
    }

    pub fn shade(&self, outline: Vec<Point>, colour: RGBColor) -> Drawn {
        self.0.draw(&Polygon::new(outline.clone(), colour.mix(0.15).filled()))?;
        // A spike is too thin to fill.
        self.0.draw(&PathElement::new(outline, colour.mix(0.4)))
    }

    /// Draws text, cut to `room` pixels. XML cannot hold control characters, so they become spaces.
    pub fn text(&self, text: &str, at: Point, anchor: HPos, colour: RGBColor, room: i32) -> Drawn {
        let most = (room / LETTER).max(1) as usize;
        let is_barred = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        let mut shown: Vec<_> =
            text.chars().take(most + 1).map(|c| if is_barred(c) { ' ' } else { c }).collect();
        if shown.len() > most {
            shown.splice(most - 1.., ['…']);
        }
        let style =
            ("sans-serif", 15).into_font().color(&colour).pos(Pos::new(anchor, VPos::Center));
        self.0.draw(&Text::new(String::from_iter(shown), at, style))
    }
}
