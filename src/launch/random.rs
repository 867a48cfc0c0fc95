//! The numbers of a random buffer.
//!
//! They are part of the launch file's format, since a file may hold the results that it expects of them. So they come from
//! SplitMix64 (Steele, Lea and Flood, "Fast splittable pseudorandom number generators", 2014), and from no crate that may change.

pub(crate) struct Random {
    state: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// One of `choices`, which are not empty.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() as i64 - 1) as usize].clone()
    }

    pub fn one_in(&mut self, count: i64) -> bool {
        self.between(1, count) == 1
    }

    /// Both ends are included.
    pub fn between(&mut self, min: i64, max: i64) -> i64 {
        let count = u128::from(max.abs_diff(min)) + 1;
        min.wrapping_add_unsigned(((u128::from(self.bits()) * count) >> 64) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::Random;

    #[test]
    fn the_numbers_are_those_of_the_definition() {
        let mut random = Random::new(0);
        assert_eq!([random.bits(), random.bits()], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
        assert_eq!(Random::new(0).between(-8, 7), -8 + 0xe);
        assert_eq!(Random::new(0).between(i64::MIN, i64::MAX), 0x6220_a839_7b1d_cdaf);
    }
}
