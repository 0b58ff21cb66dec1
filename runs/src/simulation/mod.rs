thread_local! {
    pub static FENCE_REMOVED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}
