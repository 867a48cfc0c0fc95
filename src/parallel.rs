//! Spreads the functions of a module over threads, with results that do not depend on how.

use rayon::prelude::*;

/// About how many statements are worth a task. A smaller module starts no thread at all.
const BATCH_WEIGHT: usize = 20_000;

/// Maps `items` in order. `weight` counts an item's statements, and `new_state` makes the caches of a batch.
pub(crate) fn map<T: Send, S, R: Send>(
    items: Vec<T>,
    weight: impl Fn(&T) -> usize,
    new_state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> R + Sync,
) -> Vec<R> {
    let run = |batch: Vec<T>| {
        let mut state = new_state();
        batch.into_iter().map(|item| work(&mut state, item)).collect::<Vec<R>>()
    };
    if items.iter().map(&weight).sum::<usize>() < 2 * BATCH_WEIGHT || rayon::current_num_threads() == 1 {
        return run(items);
    }
    let mut batches = vec![Vec::new()];
    let mut load = 0;
    for item in items {
        if load >= BATCH_WEIGHT {
            batches.push(Vec::new());
            load = 0;
        }
        load += weight(&item);
        batches.last_mut().expect("there is a first batch").push(item);
    }
    batches.into_par_iter().with_max_len(1).flat_map_iter(run).collect()
}
