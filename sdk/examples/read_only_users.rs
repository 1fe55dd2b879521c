use lakegate_sdk::{OnStatement, Plugin, Purity, Setup, Statement, Verdict, deny};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadOnlyUsers {
    users: Vec<String>,
}

impl Plugin for ReadOnlyUsers {
    const PURITY: Purity = Purity::Pure;

    fn configure(setup: &impl Setup) -> Result<Self, String> {
        setup.settings()
    }
}

impl OnStatement for ReadOnlyUsers {
    fn on_statement(&self, statement: &mut impl Statement) -> Verdict {
        if statement.class() == "write" && self.users.contains(&statement.user()) {
            return deny("this account is read-only");
        }
        Ok(())
    }
}

lakegate_sdk::export!(ReadOnlyUsers: OnStatement);
