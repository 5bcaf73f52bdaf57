// Panics in the way that its argument names.
use std::hint::black_box;

#[inline(never)]
fn pick(values: &[u32], index: usize) -> u32 {
    values[index]
}

#[inline(never)]
fn refuse() {
    panic!("no such shelf");
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("index") => drop(black_box(pick(black_box(&[1, 2, 3]), black_box(7)))),
        Some("literal") => refuse(),
        _ => std::process::abort(),
    }
}
