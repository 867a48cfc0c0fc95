//! What the few instructions of random programs compute, and the record of a run.

use fastrand::Rng;
use ptxt::isa::Selector;

/// `None` for bits that nothing has written.
pub type Word = Option<u32>;

/// The lanes of a vector; a scalar is lane 0.
pub type Register = [Word; 2];

/// Stores from this address on are those that edits added.
pub const FIRST_PROBE: u32 = 1 << 20;

const MAX_STORES: usize = 60;

pub fn lane(selector: Option<Selector>) -> usize {
    selector.map_or(0, |selector| selector.lane().unwrap().into())
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Return(Word),
    Exit,
    Trap,
    /// It was still storing when it was stopped.
    Stopped,
    /// It is in a loop that does nothing.
    Spins,
    /// It branched on bits that nothing has written, so anything may follow.
    Undefined,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// Address and value.
    pub stores: Vec<(u32, Word)>,
    pub end: End,
}

impl Trace {
    pub fn without_probes(mut self) -> Self {
        self.stores.retain(|&(address, _)| address < FIRST_PROBE);
        self
    }

    /// Whether `other` does the same, wherever this says what is done.
    pub fn allows(&self, other: &Self) -> bool {
        let fits = |expected: Word, found: Word| expected.is_none() || expected == found;
        let is_as_long = self.stores.len() == other.stores.len();
        let has_same_end = match (&self.end, &other.end) {
            (End::Undefined, _) => self.stores.len() <= other.stores.len(),
            (&End::Return(expected), &End::Return(found)) => is_as_long && fits(expected, found),
            (expected, found) => is_as_long && expected == found,
        };
        has_same_end && self.stores.iter().zip(&other.stores).all(|(a, b)| a.0 == b.0 && fits(a.1, b.1))
    }
}

pub struct Machine {
    input: Rng,
    stores: Vec<(u32, Word)>,
    store_count: usize,
    /// The steps since the last store of the program's own, and how many of them mean that there will be no other.
    quiet_steps: usize,
    patience: usize,
}

impl Machine {
    /// A machine for a function of `size` steps, and the arguments to start it with.
    pub fn new(input: u64, size: usize) -> (Self, [Word; 3]) {
        let mut input = Rng::with_seed(input);
        let arguments = [0, input.u32(..), input.u32(..)].map(Some);
        (
            Self { input, stores: Vec::new(), store_count: 0, quiet_steps: 0, patience: 8 * size + 100 },
            arguments,
        )
    }

    pub fn step(&mut self) -> Result<(), End> {
        self.quiet_steps += 1;
        if self.quiet_steps > self.patience { Err(End::Spins) } else { Ok(()) }
    }

    /// The result and the new carry. `sources` are the leaves that are read, in the order of the text.
    pub fn execute(&mut self, opcode: &str, sources: &[Word], carry: Word) -> Result<(Word, Word), End> {
        let both = |combine: fn(u32, u32) -> u32| Some(combine(sources[0]?, sources[1]?));
        let sum = |carry: Word| Some(u64::from(sources[0]?) + u64::from(sources[1]?) + u64::from(carry?));
        let split = |sum: Option<u64>| (sum.map(|sum| sum as u32), sum.map(|sum| (sum >> 32) as u32));
        let result = match opcode {
            "mov.b32" | "mov.b64" | "mov.pred" => sources[0],
            "add.u32" => both(u32::wrapping_add),
            "rem.u32" => both(u32::wrapping_rem),
            "setp.lt.u32" => both(|a, b| (a < b).into()),
            "setp.ge.u32" => both(|a, b| (a >= b).into()),
            "setp.le.and.u32" => both(|a, b| (a <= b).into()).zip(sources[2]).map(|(a, b)| a & b),
            "selp.b32" => sources[2].and_then(|holds| sources[usize::from(holds == 0)]),
            "add.cc.u32" => return Ok(split(sum(Some(0)))),
            "addc.cc.u32" => return Ok(split(sum(carry))),
            "addc.u32" => split(sum(carry)).0,
            "ld.volatile.global.u32" => Some(self.input.u32(..)),
            "st.volatile.global.u32" => {
                self.store(both(u32::wrapping_add).expect("the base is kept"), sources[2])?;
                None
            }
            "call" => {
                self.store(0, sources[0])?;
                Some(self.input.u32(..))
            }
            _ => panic!("no random program has `{opcode}`"),
        };
        Ok((result, carry))
    }

    fn store(&mut self, address: u32, value: Word) -> Result<(), End> {
        self.stores.push((address, value));
        if address < FIRST_PROBE {
            (self.store_count, self.quiet_steps) = (self.store_count + 1, 0);
        }
        if self.store_count == MAX_STORES { Err(End::Stopped) } else { Ok(()) }
    }

    pub fn finish(mut self, end: End) -> Trace {
        // How many rounds of an endless loop were seen depends on who counted the steps.
        let may_spin = matches!(end, End::Spins | End::Undefined);
        while may_spin && self.stores.pop_if(|store| store.0 >= FIRST_PROBE).is_some() {}
        Trace { stores: self.stores, end }
    }
}
