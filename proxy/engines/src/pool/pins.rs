use lakegate_model::{Effects, Pin};

/// What a claim's statements have left on its connection, by the gateway's reading of them.
#[derive(Clone, Copy, Default)]
pub struct Pins {
    table_lock: bool,
    next_transaction: bool,
    /// State whose end the gateway cannot see. It pins until the claim is dropped.
    lasting: bool,
}

impl Pins {
    pub fn any(self) -> bool {
        self.table_lock || self.next_transaction || self.lasting
    }

    /// For a statement that reached the engine. One that failed may have got half-way.
    pub fn add(&mut self, effects: &Effects) {
        for pin in &effects.pins {
            match pin {
                Pin::TableLock => self.table_lock = true,
                Pin::NextTransaction => self.next_transaction = true,
                Pin::TemporaryObject | Pin::UserVariable | Pin::NamedLock | Pin::Unknown => {
                    self.lasting = true;
                }
            }
        }
    }

    pub fn tables_unlocked(&mut self) {
        self.table_lock = false;
    }

    pub fn transaction_ended(&mut self) {
        self.next_transaction = false;
    }
}
