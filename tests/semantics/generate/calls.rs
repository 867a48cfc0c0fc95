//! Functions, and statements that call them: by `.param` or `.reg`, directly, through a pointer, or recursively.

use fastrand::Rng;

use super::Plan;
use super::arithmetic::{assignment, index_below};
use super::control::{condition, unless};
use super::memory::{self, Region};
use super::writer::{Ty, Value, Writer};

#[derive(Clone)]
pub struct Callee {
    name: String,
    signature: Signature,
    /// Whether all threads of a block must call it together.
    is_converged: bool,
    /// Whether its first parameter says how deep it calls itself.
    is_recursive: bool,
}

/// The result is always the callee's checksum.
#[derive(Clone, PartialEq)]
struct Signature {
    params: Vec<Param>,
    by_register: bool,
}

#[derive(Copy, Clone, PartialEq)]
enum Param {
    Value(Ty),
    /// To memory that the thread owns.
    Pointer,
    /// A word, a half-word and a double word, by value.
    Struct,
}

/// How often a function may think that it runs. Calls are kept out of places that run more often than this.
const REPEATS: u32 = 8;
const DEEPEST: u32 = 2;

impl Signature {
    fn new(rng: &mut Rng) -> Self {
        let by_register = rng.u32(..3) == 0;
        let choices =
            [Ty::R, Ty::L, Ty::F].map(Param::Value).into_iter().chain([Param::Pointer, Param::Pointer]);
        let choices: Vec<_> = choices.chain((!by_register).then_some(Param::Struct)).collect();
        let more = (0..rng.usize(..4)).map(|_| choices[rng.usize(..choices.len())]);
        Self { params: std::iter::once(Param::Value(Ty::R)).chain(more).collect(), by_register }
    }

    fn declare(&self, param: Param, name: &str) -> String {
        let space = if self.by_register { ".reg" } else { ".param" };
        match param {
            Param::Value(ty) => format!("{space} {} {name}", ty.name()),
            Param::Pointer => format!("{space} .b64 {name}"),
            Param::Struct => format!(".param .align 8 .b8 {name}[16]"),
        }
    }

    /// The result, `name` and the parameters, as a definition or a prototype has them.
    fn head(&self, name: &str, name_of: impl Fn(usize) -> String) -> String {
        let params: Vec<_> =
            self.params.iter().zip(1..).map(|(&param, index)| self.declare(param, &name_of(index))).collect();
        format!("({}) {name}({})", self.declare(Param::Value(Ty::R), &name_of(0)), params.join(", "))
    }
}

/// A function that may call those before it, and its text.
pub fn function(rng: &mut Rng, plan: &Plan, earlier: &[Callee]) -> (Callee, String) {
    // Functions of one signature can stand in for each other in an indirect call.
    let signature = earlier
        .last()
        .filter(|_| rng.bool())
        .map_or_else(|| Signature::new(rng), |last| last.signature.clone());
    let (is_converged, is_recursive) =
        rng.choice([(false, false), (false, false), (true, false), (false, true)]).unwrap();
    let is_recursive = is_recursive && !signature.by_register;
    let callee = Callee { name: format!("function{}", earlier.len()), signature, is_converged, is_recursive };
    let (name, signature) = (&callee.name, &callee.signature);

    let mut w = Writer::new(rng, plan, if is_recursive { &[] } else { earlier });
    (w.is_kernel, w.is_converged, w.repeats) = (false, is_converged, REPEATS);
    w.read_thread_indices();
    let mut depth = None;
    for (&param, index) in signature.params.iter().zip(1..) {
        let ty = if let Param::Value(ty) = param { ty } else { Ty::L };
        let (ty, t, place) = (ty.name(), ty.letter(), format!("{name}_{index}"));
        let read = if signature.by_register {
            format!("mov{ty} ={t}, {place}")
        } else {
            format!("ld.param{ty} ={t}, [{place}]")
        };
        let start = w.values.len();
        match param {
            Param::Value(_) => _ = depth.get_or_insert(w.compute(&read)),
            Param::Pointer => {
                let pointer = w.hidden(&read);
                w.regions.push(Region::argument(&pointer));
            }
            Param::Struct => {
                w.compute(&format!("ld.param.u32 =r, [{place}]; ld.param.<u8|s16> =h, [{place}+4]; ld.param.u64 =l, [{place}+8]"));
            }
        }
        w.values[start..].iter_mut().for_each(|value| value.is_uniform = false);
    }
    memory::open_module_memory(&mut w);
    w.begin();

    let give = if signature.by_register {
        format!("mov.b32 {name}_0, %sum; ret")
    } else {
        format!("st.param.b32 [{name}_0], %sum; ret")
    };
    w.budget = w.rng.u32(1..8);
    w.with_exit(give.clone(), |w| {
        w.scoped(|w| {
            w.statement();
            if let Some(depth) = depth.filter(|_| is_recursive) {
                let is_last = w.hidden(&format!("setp.eq.s32 =p, {depth}, 0"));
                unless(w, &is_last.name, |w| {
                    let less = w.hidden(&format!("sub.s32 =r, {depth}, 1"));
                    write_call(w, &callee, None, less);
                });
            }
            w.spend_budget();
        });
    });
    if w.rng.bool() {
        memory::read_back(&mut w);
    }
    w.end();
    w.code(&give);
    let linkage = w.one_of(&["", "", ".visible "]);
    let text =
        format!("{linkage}.func {}\n{}", signature.head(name, |index| format!("{name}_{index}")), w.finish());
    (callee, text)
}

pub fn call(w: &mut Writer) {
    let fitting: Vec<_> = w.callees.iter().filter(|callee| w.is_converged || !callee.is_converged).collect();
    if fitting.is_empty() || w.repeats > REPEATS {
        return assignment(w);
    }
    let callee = w.one_of(&fitting);
    let is_twin = |other: &&Callee| {
        other.signature == callee.signature && !other.is_converged && other.name != callee.name
    };
    let twin = fitting
        .into_iter()
        .find(is_twin)
        .filter(|_| !callee.is_converged && !callee.signature.by_register && w.rng.bool());
    let first = match callee.is_recursive || twin.is_some_and(|twin| twin.is_recursive) {
        true => index_below(w, DEEPEST + 1),
        false => w.hidden("mov.b32 =r, ?r1"),
    };
    write_call(w, callee, twin, first);
}

/// Calls `callee`, or in some threads `twin`.
fn write_call(w: &mut Writer, callee: &Callee, twin: Option<&Callee>, first: Value) {
    let signature = &callee.signature;
    let mut args = vec![first];
    for &param in &signature.params[1..] {
        args.push(match param {
            Param::Value(Ty::F) => w.pick(Ty::F),
            Param::Value(ty) => w.hidden(&format!("mov{} ={1}, ?{1}1", ty.name(), ty.letter())),
            Param::Struct => w.pick(Ty::L),
            Param::Pointer => match memory::owned_pointer(w) {
                Some(pointer) => pointer,
                None => return assignment(w),
            },
        });
    }
    let mut result = w.register(Ty::R);
    if signature.by_register {
        let mut guard = String::new();
        if !callee.is_converged && w.one_in(3) {
            (guard, result) = (format!("@{} ", condition(w, false)), w.variable(Ty::R));
        }
        let args: Vec<_> = args.into_iter().map(|arg| arg.name).collect();
        w.line(format_args!("{guard}call ({result}), {}, ({})", callee.name, args.join(", ")));
        return w.values.extend(guard.is_empty().then_some(result));
    }

    let target = twin.map(|twin| {
        w.hidden(&format!(
            "mov.u64 =l1, {}; mov.u64 =l2, {}; selp.b64 =l3, $l1, $l2, $p",
            callee.name, twin.name
        ))
    });
    let (word, half) = (w.pick(Ty::R), w.pick(Ty::H));
    w.mark("\t{");
    let names: Vec<_> = (0..args.len()).map(|index| format!("param{index}")).collect();
    for ((&param, arg), name) in signature.params.iter().zip(&args).zip(&names) {
        w.line(signature.declare(param, name));
        w.code(&match param {
            Param::Struct => format!("st.param.b32 [{name}], {word}; st.param.b16 [{name}+4], {half}; st.param.b64 [{name}+8], {arg}"),
            _ => format!("st.param{} [{name}], {arg}", arg.ty.name()),
        });
    }
    w.line(".param .b32 retval");
    if let Some(target) = target {
        let prototype = w.label();
        w.line(format_args!("{prototype}: .callprototype {}", signature.head("_ ", |_| "_".into())));
        w.line(format_args!("call (retval), {target}, ({}), {prototype}", names.join(", ")));
    } else {
        w.line(format_args!("call.uni (retval), {}, ({})", callee.name, names.join(", ")));
    }
    w.line(format_args!("ld.param.b32 {result}, [retval]"));
    w.mark("\t}");
    w.values.push(result);
}
