//! Writes a [`Graph`] as Mermaid or DOT. Names appear only inside quoted labels.

use super::graph::{Edge, Graph};
use crate::program::facts::Node;
use crate::program::{Id, Placed};

const REFLEX_COLOUR: &str = "#c62828";

/// How a kind of node looks.
struct Look {
    /// Its id starts with this.
    kind: &'static str,
    mermaid: [&'static str; 2],
    dot: &'static str,
}

impl Graph<'_> {
    pub fn to_mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (device, nodes) in &self.groups {
            let name = |id| mermaid_text(&self.program.devices[id].item.name);
            lines.extend(device.map(|id| format!("  subgraph device{} [\"{}\"]", id.0, name(id))));
            let indent = if device.is_some() { "    " } else { "  " };
            for &node in nodes {
                let ([open, close], label) =
                    (look(node).0.mermaid, mermaid_text(&self.label(node)));
                let class = if self.is_reflex(node) { ":::reflex" } else { "" };
                lines.push(format!("{indent}{}{open}\"{label}\"{close}{class}", id(node)));
            }
            lines.extend(device.map(|_| "  end".into()));
        }
        let mut arcs = Vec::new();
        for (index, (&(from, to), edge)) in self.edges.iter().enumerate() {
            let arrow = match edge {
                Edge::Plain => "-->",
                Edge::Reflex => "==>",
                Edge::OnlyIf => "-. only_if .->",
            };
            arcs.extend((*edge == Edge::Reflex).then(|| index.to_string()));
            lines.push(format!("  {} {arrow} {}", id(from), id(to)));
        }
        lines.push(format!("  classDef reflex stroke:{REFLEX_COLOUR},stroke-width:3px;"));
        if !arcs.is_empty() {
            lines.push(format!("  linkStyle {} stroke:{REFLEX_COLOUR};", arcs.join(",")));
        }
        lines.join("\n") + "\n"
    }

    pub fn to_dot(&self) -> String {
        let reflex = format!("color=\"{REFLEX_COLOUR}\", penwidth=2.5");
        let mut lines = vec!["digraph hill {".to_owned(), "  rankdir=LR".into()];
        lines.extend(
            ["graph", "node", "edge"].map(|it| format!("  {it} [fontname=\"sans-serif\"]")),
        );
        for (device, nodes) in &self.groups {
            if let Some(id) = *device {
                let name = dot_text(&self.program.devices[id].item.name);
                lines.push(format!("  subgraph cluster_{} {{\n    label=\"{name}\"", id.0));
            }
            let indent = if device.is_some() { "    " } else { "  " };
            for &node in nodes {
                let (shape, label) = (look(node).0.dot, dot_text(&self.label(node)));
                let mark = if self.is_reflex(node) { format!(", {reflex}") } else { String::new() };
                lines.push(format!("{indent}{} [label=\"{label}\", {shape}{mark}]", id(node)));
            }
            lines.extend(device.map(|_| "  }".into()));
        }
        for (&(from, to), edge) in &self.edges {
            let style = match edge {
                Edge::Plain => String::new(),
                Edge::Reflex => format!(" [{reflex}]"),
                Edge::OnlyIf => " [style=dashed, label=\"only_if\"]".into(),
            };
            lines.push(format!("  {} -> {}{style}", id(from), id(to)));
        }
        lines.join("\n") + "\n}\n"
    }

    fn is_reflex(&self, node: Node) -> bool {
        matches!(node, Node::Thing(Placed::Rule(id)) if self.program.rules[id].is_reflex())
    }

    fn label(&self, node: Node) -> String {
        let name = node.name(self.program);
        match node {
            Node::Thing(Placed::Rule(id)) => {
                let kind = if self.is_reflex(node) { "reflex" } else { "instinct" };
                format!("{name}\n{kind} {}", self.program.rules[id].priority)
            }
            _ => format!("{name}\n{}", look(node).0.kind),
        }
    }
}

fn id(node: Node) -> String {
    let (look, index) = look(node);
    format!("{}{index}", look.kind)
}

fn look(node: Node) -> (Look, usize) {
    let (kind, mermaid, dot, index) = match node {
        Node::Thing(Placed::Sense(id)) => ("sense", ["([", "])"], "shape=ellipse", id.index()),
        Node::Thing(Placed::Event(id)) => {
            ("event", [">", "]"], "shape=cds, margin=0.2", id.index())
        }
        Node::Thing(Placed::Output(id)) => {
            ("output", ["[[", "]]"], "shape=box, peripheries=2", id.index())
        }
        Node::Thing(Placed::State(id)) => ("state", ["[(", ")]"], "shape=cylinder", id.index()),
        Node::Thing(Placed::Rule(id)) => {
            ("rule", ["(", ")"], "shape=box, style=rounded", id.index())
        }
        Node::Pheromone(id) => ("pheromone", ["{{", "}}"], "shape=hexagon", id.index()),
        Node::Plan(id) => ("plan", ["[", "]"], "shape=folder", id.index()),
        Node::Model(id) => ("model", ["[/", "/]"], "shape=component", id.index()),
        _ => ("other", ["[", "]"], "shape=box", 0),
    };
    (Look { kind, mermaid, dot }, index)
}

/// A label for Mermaid. That reads HTML and Markdown, so punctuation goes as entity codes.
fn mermaid_text(text: &str) -> String {
    let escaped = text.char_indices().map(|(at, c)| match c {
        '\n' => "<br>".into(),
        '_' if at > 0 && !text[..at].ends_with(['.', '_']) => c.to_string(),
        _ if c.is_ascii_punctuation() && !".:()".contains(c) => format!("#{};", c as u32),
        _ => c.to_string(),
    });
    escaped.collect()
}

fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
