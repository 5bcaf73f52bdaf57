// Dies in a method that is inlined into a generic function of a module.
mod shop {
    pub struct Shelf(pub *mut i32);

    impl Shelf {
        #[inline(always)]
        pub fn store(&self, value: i32) {
            unsafe { *self.0 = value } // at: store
        }
    }

    #[inline(never)]
    pub fn trade<T: Into<i32>>(shelf: &Shelf, value: T) {
        shelf.store(value.into()); // at: trade
    }
}

fn main() {
    let count = std::env::args().count();
    shop::trade(&shop::Shelf((count * 8) as *mut i32), count as u8); // at: main
    println!("{count}");
}
