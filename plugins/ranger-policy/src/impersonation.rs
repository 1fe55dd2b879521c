//! Whether one user may act for another: `impersonate` on the resource `trinouser`.

use lakegate_sdk::{Session, Verdict, deny};

use crate::engine::{Decision, Request};
use crate::services::Services;

/// One service's allow is enough, and one's deny wins. With neither, another plugin may yet allow it.
pub fn decide(services: &Services, session: &mut impl Session) -> Verdict {
    let Some(end_user) = session.end_user() else { return Ok(()) };
    let (name, groups) = (session.user(), session.groups());
    let engines = || services.all().iter().map(|service| &service.engine);
    let mut is_allowed = false;
    for engine in engines() {
        // A Hive service has no such resource.
        let Some(resource) = &engine.resource(&[("trinouser", &end_user)]) else { continue };
        let user = &engine.user(&name, &groups);
        let request = Request { user, resource, tags: None, circumstances: &*session };
        match engine.decide(&request, "impersonate") {
            Decision { allowed: true, .. } => is_allowed = true,
            Decision { policy: Some(policy), .. } => return deny(format!("{policy} forbids it")),
            Decision { policy: None, .. } => {}
        }
    }
    if is_allowed {
        let stored = engines().flat_map(|engine| engine.stored_groups(&end_user));
        session.allow_impersonation(&stored.cloned().collect::<Vec<_>>());
    }
    Ok(())
}
