//! What tells one cluster from another: the public key of its CA.

use crate::artifacts::sha256_of;
use x509_cert::Certificate;
use x509_cert::der::Encode;

/// The key hashes of the certificates in a `ca.crt`, which can hold several, such as a chain.
/// Each is in the form of kubeadm's `--discovery-token-ca-cert-hash`.
#[derive(Clone, Debug, Default)]
pub struct ClusterId {
    /// The first is the CA that signs. With none, the cluster is unknown, and the same as no other.
    hashes: Vec<String>,
}

impl ClusterId {
    /// Text that is not PEM certificates gives the unknown cluster.
    pub fn of(ca_pem: &str) -> ClusterId {
        ClusterId {
            hashes: key_hashes(ca_pem).unwrap_or_default(),
        }
    }

    pub fn from_hash(hash: &str) -> ClusterId {
        ClusterId {
            hashes: vec![hash.to_owned()],
        }
    }

    /// Only the signing CA counts. The other certificates are merely trusted, and other clusters may have them too.
    pub fn is_same(&self, other: &ClusterId) -> bool {
        !self.hashes.is_empty() && self.hashes.first() == other.hashes.first()
    }

    /// The hash of the CA that signs.
    pub fn signing_hash(&self) -> Option<&str> {
        self.hashes.first().map(String::as_str)
    }

    /// The hash for a join string. Several certificates have none, since the others would be trusted unseen.
    pub fn only_hash(&self) -> Option<&str> {
        match self.hashes.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }
}

fn key_hashes(pem: &str) -> Option<Vec<String>> {
    let certificates = Certificate::load_pem_chain(pem.trim().as_bytes()).ok()?;
    let hash = |certificate: &Certificate| {
        let key = certificate.tbs_certificate().subject_public_key_info();
        Some(format!("sha256:{}", sha256_of(&key.to_der().ok()?)))
    };
    certificates.iter().map(hash).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(hashes: &[&str]) -> ClusterId {
        ClusterId {
            hashes: hashes.iter().map(|hash| hash.to_string()).collect(),
        }
    }

    #[test]
    fn only_the_signing_ca_makes_the_same_cluster() {
        assert!(id(&["a", "root"]).is_same(&id(&["a"])));
        assert!(
            !id(&["a", "root"]).is_same(&id(&["b", "root"])),
            "a shared root"
        );
        assert!(
            !id(&["a", "b"]).is_same(&id(&["b"])),
            "one cluster trusts the other"
        );
        assert_eq!(id(&["a", "root"]).only_hash(), None);
    }

    #[test]
    fn text_without_a_certificate_is_no_identity() {
        let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
        for text in ["", "\n", "x", damaged] {
            assert!(
                !ClusterId::of(text).is_same(&ClusterId::of(text)),
                "{text:?}"
            );
        }
    }
}
