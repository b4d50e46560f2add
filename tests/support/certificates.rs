//! Server certificates, made by openssl in a folder of their own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::Outcome;

/// The extension that names a server on loopback, and the host that tests reach it by through a proxy.
pub const LOOPBACK: &str = "subjectAltName = IP:127.0.0.1, DNS:server.test";
pub const AUTHORITY: &str = "basicConstraints = critical, CA:TRUE";

pub struct Certificates(TempDir);

impl Certificates {
    /// Starts with `authority`, and `server`, which that has signed.
    pub fn new() -> Self {
        let certificates = Self(TempDir::new().unwrap());
        certificates.issue("authority", "authority", &[AUTHORITY]);
        certificates.issue("server", "authority", &[LOOPBACK]);
        certificates
    }

    pub fn certificate(&self, name: &str) -> PathBuf {
        self.0.path().join(format!("{name}.crt"))
    }

    pub fn key(&self, name: &str) -> PathBuf {
        self.0.path().join(format!("{name}.key"))
    }

    /// One that is its own `issuer` is self-signed.
    pub fn issue(&self, name: &str, issuer: &str, extensions: &[&str]) {
        self.issue_for_days(name, issuer, extensions, 2);
    }

    /// With fewer `days` than none, it has expired.
    pub fn issue_for_days(&self, name: &str, issuer: &str, extensions: &[&str], days: i32) {
        let openssl = |args: String| {
            let output = Command::new("openssl").args(args.split_whitespace()).current_dir(&self.0).output();
            Outcome::from(output.unwrap()).succeeds();
        };
        fs::write(self.0.path().join("extensions"), extensions.join("\n")).unwrap();
        let settings = "[ca]\ndefault_ca = own\n[own]\ndatabase = issued\nserial = serial\nnew_certs_dir = .\n\
            default_md = sha256\npolicy = names\n[names]\ncommonName = supplied\n";
        fs::write(self.0.path().join("settings"), settings).unwrap();
        fs::write(self.0.path().join("issued"), "").unwrap();
        let signer = if issuer == name { "-selfsign".into() } else { format!("-cert {issuer}.crt") };
        let end = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * i64::from(days));
        openssl(format!("ecparam -genkey -noout -name prime256v1 -out {name}.key"));
        openssl(format!("req -new -key {name}.key -subj /CN={name} -out request"));
        openssl(format!(
            "ca -batch -notext -config settings -create_serial -in request -extfile extensions {signer} \
             -keyfile {issuer}.key -startdate 200101000000Z -enddate {} -out {name}.crt",
            end.strftime("%y%m%d%H%M%SZ")
        ));
    }
}
