//! The controls above and below the code.

use itertools::Itertools;

use super::markup::{Text, markup};
use super::section::Rendered;
use super::{Html, heat_map, sass};

/// A kind of line that keys step through. `stops.js` finds them.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Stop {
    Loop,
    Finding,
    Change,
}

impl Stop {
    pub const ALL: [Self; 3] = [Self::Loop, Self::Finding, Self::Change];

    pub fn name(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::Finding => "finding",
            Self::Change => "change",
        }
    }
}

impl Html<'_> {
    /// The switches need the script, which shows them.
    pub(super) fn toolbar(&self, out: &mut String, sections: &[Rendered<'_>]) {
        let plan = &self.document.plan;
        markup!(out, "<header><h1>{}</h1>", Text(self.title()));
        if let Some(module) = plan.versions.last().map(|version| version.module) {
            markup!(out, "<span class=\"target\">{} · PTX {}</span>", module.arch(), module.version());
        }
        *out += "<div class=\"switches\" hidden><div role=\"group\" aria-label=\"Panes\">";
        // Columns need the room.
        let has_room = self.document.sections.iter().all(|section| section.columns.len() == 1);
        switch(out, "index", "Index", "The list of symbols", true);
        switch(out, "flow", "Flow", "The picture of the control flow", has_room);
        for pane in sections.iter().flat_map(|section| &section.panes).unique() {
            switch(out, pane.name, pane.label, pane.about, has_room || *pane == sass::PANE);
        }
        *out += "</div><div role=\"group\" aria-label=\"Overlays\">";
        for (number, overlay) in plan.overlays.iter().enumerate() {
            switch(out, &format!("overlay{number}"), &overlay.name, &overlay.legend, overlay.is_shown);
        }
        *out += "</div><div><button data-theme title=\"Switch between light and dark\">Theme</button>\
                 <button data-help title=\"List the keys\">Keys</button></div></div></header>\n<style>";
        for number in 0..plan.overlays.len() {
            // A location beside a label needs room of its own, or the label would cover it.
            markup!(
                out,
                ".ptxt[data-overlay{number}=true] .overlay{number}{{&,&~.where{{display:inline-block;width:auto}}}}"
            );
        }
        heat_map::style(out, &plan.overlays);
        *out += "</style>\n";
    }

    /// For moving about with the mouse. The script adds a pair of buttons for each kind of stop, and says things in the `<output>`.
    pub(super) fn bottom_bar(&self, out: &mut String, sections: &[Rendered<'_>]) {
        let has = |stop: &Stop| sections.iter().any(|section| section.stops.contains(stop));
        *out += "<div class=\"bar\" hidden><button data-key=\"Backspace\" disabled>Back</button><div>";
        if self.document.sections.iter().any(|section| section.symbol.is_some() && section.columns.len() == 1)
        {
            switch(out, "outline", "Outline", "Fold all straight-line code (z)", false);
        }
        *out += if has(&Stop::Loop) { "<button data-key=\"m\">Main loop</button></div>" } else { "</div>" };
        for stop in Stop::ALL.into_iter().filter(has) {
            markup!(out, "<div class=\"stepper\" data-stop=\"{}\"></div>", stop.name());
        }
        *out += "<output></output></div>\n";
    }
}

fn switch(out: &mut String, name: &str, label: &str, title: &str, is_on: bool) {
    markup!(out, "<button data-switch=\"{name}\" aria-pressed=\"{is_on}\"");
    markup!(out, " title=\"{}\">{}</button>", Text(title), Text(label));
}
