//! Lets an overlay that is a heat map colour whole lines.

use super::markup::markup;
use crate::print::Overlay;

/// The classes of heat that get a colour, and how much of it.
const TINTS: [(u8, &str); 3] = [(2, "var(--amber) 8%"), (3, "var(--amber) 18%"), (4, "var(--red) 16%")];

pub(super) fn style(out: &mut String, overlays: &[Overlay]) {
    for (number, _) in overlays.iter().enumerate().filter(|(_, overlay)| overlay.is_heat_map) {
        for (heat, tint) in TINTS {
            markup!(out, ".ptxt[data-overlay{number}=true] .code:has(>.overlay{number}.heat{heat})");
            markup!(out, "{{background-color:color-mix(in srgb,{tint},transparent)}}");
        }
    }
}
