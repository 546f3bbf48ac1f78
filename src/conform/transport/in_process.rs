//! Calls code under test in this process, and contains its panics.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::conform::failure::Failure;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static LOCATION: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// What `call` returns, or its panic as a failure.
pub fn catching<T>(call: impl FnOnce() -> T) -> Result<T, Failure> {
    catching_message(call).map_err(|message| Failure::crash(&message))
}

/// What `call` returns, or the message and place of its panic.
pub(in crate::conform) fn catching_message<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    // libFuzzer's hook aborts before a panic can be caught, and the default one prints each.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match CATCHING.get() {
            true => LOCATION.set(panic.location().map(ToString::to_string)),
            false => usual(panic),
        }));
    });
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    CATCHING.set(outer);
    result.map_err(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let text = literal.or(panic.downcast_ref::<String>().map(String::as_str));
        let place = LOCATION.take().map(|place| format!("\nat {place}")).unwrap_or_default();
        format!("{}{place}", text.unwrap_or("a panic"))
    })
}
