use lakegate_sdk::Credential;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// What the config knows of a token.
pub enum Verifier {
    Token(String),
    Sha256([u8; 32]),
}

impl Verifier {
    /// Compares in constant time. Tokens are compared by their hashes, which hides their length.
    pub fn accepts(&self, credential: &Credential) -> bool {
        match (self, credential) {
            (Self::Token(token), Credential::Token(given)) => {
                equal(&Sha256::digest(token), &Sha256::digest(given))
            }
            (Self::Sha256(hash), Credential::Token(given)) => equal(hash, &Sha256::digest(given)),
            (Self::Token(token), Credential::Challenge { method, nonce, response }) => {
                scramble(method, token, nonce).is_some_and(|expected| equal(&expected, response))
            }
            // The hash is enough to check a `caching_sha2_password` response, but also to forge
            // one, which would make it as good as the token.
            (Self::Sha256(_), Credential::Challenge { .. }) => false,
        }
    }
}

/// What a MySQL client that has the token answers to the nonce.
fn scramble(method: &str, token: &str, nonce: &[u8]) -> Option<Vec<u8>> {
    match method {
        "mysql_native_password" => {
            let hash = Sha1::digest(token);
            let pad = Sha1::new_with_prefix(nonce).chain_update(Sha1::digest(hash));
            Some(xor(&hash, &pad.finalize()))
        }
        "caching_sha2_password" => {
            let hash = Sha256::digest(token);
            let pad = Sha256::new_with_prefix(Sha256::digest(hash)).chain_update(nonce);
            Some(xor(&hash, &pad.finalize()))
        }
        _ => None,
    }
}

fn xor(left: &[u8], right: &[u8]) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| left ^ right).collect()
}

fn equal(left: &[u8], right: &[u8]) -> bool {
    left.ct_eq(right).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NATIVE: &str = "c5468d50352b5221f1097e6dbfcb9b12f463bb59";
    const SHA2: &str = "0f3ab2ea7150341ac0e6538acd0722521466e6912157d5f940f71ec83b01f1de";

    #[test]
    fn a_challenge_is_checked_against_the_token_itself() {
        let token = |token: &str| Verifier::Token(token.into());
        let cases = [
            (token("abc"), "mysql_native_password", NATIVE, true),
            (token("abc"), "caching_sha2_password", SHA2, true),
            (token("abd"), "mysql_native_password", NATIVE, false),
            (token("abd"), "caching_sha2_password", SHA2, false),
            (token("abc"), "caching_sha2_password", &SHA2[..40], false),
            (token("abc"), "mysql_native_password", "", false),
            (token("abc"), "sha256_password", SHA2, false),
            (Verifier::Sha256(Sha256::digest("abc").into()), "caching_sha2_password", SHA2, false),
        ];
        for (row, (verifier, method, response, want)) in cases.into_iter().enumerate() {
            let challenge = Credential::Challenge {
                method: method.into(),
                nonce: b"0123456789abcdefghij".into(),
                response: hex::decode(response).unwrap(),
            };
            assert_eq!(verifier.accepts(&challenge), want, "row {row}");
        }
    }
}
