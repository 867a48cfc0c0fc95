//! Spreads the functions of a module over threads, with results that do not depend on how.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// With fewer statements than about this, starting a thread costs more than it saves.
const LEAST_PARALLEL_WEIGHT: usize = 5_000;

/// Maps `items` in order. `weight` counts an item's statements, and `new_state` makes the caches of a thread, which
/// sees its items in order too.
pub(crate) fn map<T: Send, S, R: Send>(
    items: Vec<T>,
    weight: impl Fn(&T) -> usize,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let is_worth_threads =
        items.len() > 1 && items.iter().map(weight).sum::<usize>() >= LEAST_PARALLEL_WEIGHT;
    let thread_count = if is_worth_threads { rayon::current_num_threads().min(items.len()) } else { 1 };
    let queue = Mutex::new(items.into_iter().enumerate());
    let run = |_| {
        let mut state = new_state();
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        std::iter::from_fn(next).map(|(index, item)| (index, work(&mut state, item))).collect::<Vec<_>>()
    };
    let mut results = if thread_count == 1 {
        run(0)
    } else {
        (0..thread_count).into_par_iter().flat_map_iter(run).collect()
    };
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
