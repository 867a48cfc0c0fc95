//! Times that can be compared: the contenders take turns, and each keeps its best.

use std::time::{Duration, Instant};

/// Does its work once, and says how long the part that counts took.
pub type Contender<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// How long `work` takes, without the time to free its result.
pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let elapsed = start.elapsed();
    drop(result);
    elapsed
}

/// The best time of each contender, in seconds. Taking turns spreads a noisy spell over all of them.
pub fn race(rounds: usize, contenders: &mut [Contender<'_>]) -> Vec<f64> {
    let mut best = vec![f64::INFINITY; contenders.len()];
    for _ in 0..rounds {
        for (best, contender) in best.iter_mut().zip(contenders.iter_mut()) {
            *best = best.min(contender().as_secs_f64());
        }
    }
    best
}
