//! PTX ISA, "Texture Instructions" and "Surface Instructions".

use super::vocabulary::*;
use crate::isa::ElementType::{SamplerRef, SurfRef, TexRef};
use crate::isa::OperandType;

const TEXEL_TYPES: &str = ".u32|.s32|.f16|.f32|.f16x2";
const SURFACE_GEOMETRY: &str = ".1d|.2d|.3d|.a1d|.a2d";
const MIPMAP: &str = "{.base|.level|.grad}";

/// The dimensions of one image.
fn dimensions(spelling: &Spelling) -> usize {
    match () {
        () if spelling.satisfies(".1d|.a1d") => 1,
        () if spelling.satisfies(".3d|.cube|.acube") => 3,
        () => 2,
    }
}

/// Those, after a layer and a sample where there are any. Three are padded to four.
fn coordinates(spelling: &Spelling) -> usize {
    let indices =
        [".a1d|.a2d|.acube|.a2dms", ".2dms|.a2dms"].into_iter().filter(|list| spelling.satisfies(list));
    (dimensions(spelling) + indices.count()).next_power_of_two()
}

fn padded_dimensions(spelling: &Spelling) -> usize {
    dimensions(spelling).next_power_of_two()
}

const fn coordinates_of(ty: OperandType) -> OperandForm {
    read("c", ty).layout(Layout::Vector(Count::Padded(coordinates)))
}

const TEXTURE: OperandForm = address("a").layout(Layout::Handle(&[TexRef]));
const SAMPLER: OperandForm = address("b").layout(Layout::Handle(&[SamplerRef])).optional();
const SURFACE: OperandForm = address("a").layout(Layout::Handle(&[SurfRef]));
const TEXEL: OperandForm =
    write("d", T).vector_by_modifier().bar(&write("p", PRED).optional().requires(&ptx(7, 1).sm(60)));
/// A layer or a sample is an integer whatever the coordinates are, so those vectors are untyped.
const TEXTURE_POINT: OperandForm = bracketed(
    "a",
    &[
        TEXTURE,
        SAMPLER,
        coordinates_of(T1).with("!.a1d|.a2d|.acube|.2dms|.a2dms"),
        coordinates_of(B32).with(".a1d|.a2d|.acube|.2dms|.a2dms"),
    ],
);
const SURFACE_POINT: OperandForm = bracketed("a", &[SURFACE, coordinates_of(S32)]);
const OFFSET: OperandForm = read("e", S32)
    .layout(Layout::Vector(Count::Padded(padded_dimensions)))
    .optional_with("!.cube|.acube")
    .requires(&ptx(4, 3).sm(30));
const DEPTH: OperandForm = read("f", F32).optional_with("!.3d").requires(&ptx(4, 3).sm(30));
const LEVEL: OperandForm = read("lod", T1).with(".level");
const GRADIENT_X: OperandForm = read("dPdx", F32).vector_of(padded_dimensions).with(".grad");
const GRADIENT_Y: OperandForm = read("dPdy", F32).vector_of(padded_dimensions).with(".grad");

const FETCH_RULES: &[Rule] = &[
    Leads(MIPMAP),
    Together(".v2", ".f16x2"),
    Excludes(".2dms|.a2dms", ".level|.grad"),
    Since(".a1d|.a2d", ptx(2, 3)),
    Since(".cube", ptx(3, 0)),
    Since(".acube", ptx(3, 0).sm(20)),
    Since(MIPMAP, ptx(3, 1).sm(20)),
    Since(".2dms|.a2dms", ptx(3, 2).sm(30)),
    Since(HALVES, ptx(4, 2).sm(53)),
    Since(".grad .cube|.acube", ptx(4, 3)),
];
const VOLUMES: Rule = Since(".3d|.a1d|.a2d", ptx(3, 0).sm(20));
const SURFACE_RULES: &[Rule] = &[
    Excludes(".v4", ".b64"),
    Since(".clamp|.zero", ptx(2, 0)),
    Since(".ca|.cg|.cs|.cv|.wb|.wt", FERMI),
    VOLUMES,
];
const QUERY_RULES: &[Rule] = &[
    Since(".channel_data_type|.channel_order", ptx(2, 1)),
    Since(".array_size", ptx(4, 1)),
    Since(".num_mipmap_levels", ptx(4, 1).sm(20)),
    Since(".num_samples", ptx(4, 1).sm(30)),
    Since(".memory_layout", ptx(4, 2)),
];

const TEXTURE_QUERY: &str = ".width|.height|.depth|.channel_data_type|.channel_order|.normalized_coords|\
    .array_size|.num_mipmap_levels|.num_samples|.memory_layout|.filter_mode|\
    .addr_mode_0|.addr_mode_1|.addr_mode_2";
const SURFACE_QUERY: &str =
    ".width|.height|.depth|.channel_data_type|.channel_order|.array_size|.memory_layout";
const EITHER: OperandForm = TEXTURE.layout(Layout::Handle(&[TexRef, SamplerRef]));
const LONE_SAMPLER: OperandForm = TEXTURE.layout(Layout::Handle(&[SamplerRef]));

const fn surface(opcode: &'static str, name: &'static str, effects: Effects) -> Form {
    row(opcode, effects)
        .named(name)
        .starting(&[SURFACE_GEOMETRY])
        .ending(&[".trap|.clamp|.zero"])
        .requires(FERMI)
}

const fn store(opcode: &'static str) -> Form {
    const OPERANDS: &[OperandForm] = &[SURFACE_POINT, read("c", T).vector_by_modifier().or_wider()];
    surface(opcode, "sust", STORES)
        .starting(&[SURFACE_GEOMETRY, "{.wb|.cg|.cs|.wt}", "{.v2|.v4}"])
        .operands(OPERANDS)
}

const fn reduction(opcode: &'static str) -> Form {
    const OPERANDS: &[OperandForm] = &[SURFACE_POINT, read("c", T).or_wider()];
    surface(opcode, "sured", ORDERED).starting(&[".add|.min|.max|.and|.or", ".1d|.2d|.3d"]).operands(OPERANDS)
}

pub static FORMS: &[Form] = &[
    row("tex", LOADS)
        .modifiers(&[MIPMAP, ".1d|.2d|.3d|.a1d|.a2d|.cube|.acube", ".v4|.v2", TEXEL_TYPES, ".f32"])
        .operands(&[TEXEL, TEXTURE_POINT, LEVEL, GRADIENT_X, GRADIENT_Y, OFFSET, DEPTH])
        .rules(FETCH_RULES),
    row("tex", LOADS)
        .modifiers(&[MIPMAP, ".1d|.2d|.3d|.a1d|.a2d|.2dms|.a2dms", ".v4|.v2", TEXEL_TYPES, ".s32"])
        .operands(&[TEXEL, TEXTURE_POINT, LEVEL, GRADIENT_X, GRADIENT_Y, OFFSET])
        .rules(FETCH_RULES),
    row("tld4", LOADS)
        .modifiers(&[".r|.g|.b|.a", ".2d|.a2d|.cube|.acube", ".v4", ".u32|.s32|.f32", ".f32"])
        .operands(&[TEXEL, TEXTURE_POINT, OFFSET, DEPTH])
        .rules(&[Since(".a2d|.cube|.acube", ptx(4, 3).sm(30))])
        .requires(ptx(2, 2).sm(20)),
    row("txq", LOADS)
        .modifiers(&[TEXTURE_QUERY, ".b32"])
        .operands(&[write("d", T), bracketed("a", &[EITHER])])
        .rules(QUERY_RULES)
        .requires(ptx(1, 5)),
    row("txq", LOADS)
        .modifiers(&[".force_unnormalized_coords", ".b32"])
        .operands(&[write("d", T), bracketed("a", &[LONE_SAMPLER])])
        .requires(ptx(2, 2)),
    row("txq.level", LOADS)
        .named("txq")
        .modifiers(&[".width|.height|.depth", ".b32"])
        .operands(&[write("d", T), bracketed("a", &[TEXTURE]), read("lod", S32)])
        .requires(ptx(4, 3).sm(30)),
    pure("istypep", &[".texref|.samplerref|.surfref"], &[write("p", PRED), read("a", U64)])
        .requires(ptx(4, 0).sm(30)),
    // Surfaces.
    surface("suld.b", "suld", LOADS)
        .modifiers(&["{.ca|.cg|.cs|.cv}", "{.v2|.v4}", ".b8|.b16|.b32|.b64"])
        .operands(&[write("d", T).vector_by_modifier().or_wider(), SURFACE_POINT])
        .rules(SURFACE_RULES)
        .requires(ptx(1, 5)),
    store("sust.b").modifiers(&[".b8|.b16|.b32|.b64"]).rules(SURFACE_RULES).requires(ptx(1, 5)),
    store("sust.p").modifiers(&[".b32"]).rules(&[VOLUMES, Since(".a1d|.a2d", ptx(4, 1).sm(30))]),
    reduction("sured.b").modifiers(&[".u32|.u64|.s32|.b32|.s64"]).rules(&[
        OPERATION_TYPES,
        VOLUMES,
        Since(".min|.max .u64|.s64", ptx(8, 1).sm(50)),
    ]),
    reduction("sured.p").modifiers(&[".b32|.b64"]).rules(&[
        VOLUMES,
        Needs(".b64", ".min|.max"),
        Since(".b64", ptx(8, 1).sm(50)),
    ]),
    row("suq", LOADS)
        .modifiers(&[SURFACE_QUERY, ".b32"])
        .operands(&[write("d", T), bracketed("a", &[SURFACE])])
        .rules(QUERY_RULES)
        .requires(ptx(1, 5)),
];
