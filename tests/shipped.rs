//! The passes that are meant to be read and copied compile outside the crate, and stay short.

#![expect(dead_code, reason = "they only have to compile")]

// They name all else from the root of their crate.
use ptxt::*;

macro_rules! shipped {
    ($($name:ident $path:literal,)*) => {
        $(#[path = $path] mod $name;)*

        #[test]
        fn each_has_at_most_80_lines() {
            $(assert!(include_str!($path).lines().count() <= 80, $path);)*
        }
    };
}

shipped! {
    coarsen_threads "../src/passes/schedule/coarsen_threads.rs",
    serialize_blocks "../src/passes/schedule/serialize_blocks.rs",
    fuse_kernels "../src/passes/schedule/fuse_kernels.rs",
    fence_accesses "../src/passes/memory/fence_accesses.rs",
    unroll_partially "../src/passes/loops/unroll_partially.rs",
}
