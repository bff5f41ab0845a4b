//! Finds other people's programs, and installs those that are missing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::{run, target_dir};

/// Programs that come together, and what their package is called where there is one.
pub struct Package {
    /// The programs' names.
    pub programs: &'static [&'static str],
    /// The package in Debian.
    pub debian: Option<&'static str>,
    /// The package in conda-forge.
    pub conda: Option<&'static str>,
}

impl Package {
    /// Installs the package if it is missing, and returns the folder of its programs.
    pub fn ensure(&self) -> Result<PathBuf> {
        if self.find().is_none() {
            self.install()?;
        }
        self.find().with_context(|| {
            format!("{} cannot be found, though its package was installed", self.programs[0])
        })
    }

    fn find(&self) -> Option<PathBuf> {
        let postgres =
            fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path());
        let homes = postgres.chain([self.conda_home()]);
        folder_with(self.programs, homes.map(|home| home.join("bin")).chain(["/usr/sbin".into()]))
    }

    fn install(&self) -> Result<()> {
        let exists = |program| folder_with(&[program], []).is_some();
        if let Some(package) = self.debian.filter(|_| is_root() && exists("apt-get")) {
            apt_install(package)
        } else if let Some(package) = self.conda.filter(|_| exists("micromamba")) {
            let arguments = ["create", "--yes", "--quiet", "--channel", "conda-forge", package, "--prefix"];
            run(Command::new("micromamba").args(arguments).arg(self.conda_home()))
        } else {
            let package = self.debian.or(self.conda).unwrap_or_default();
            bail!(
                "these tests need {} on the PATH. Install the package `{package}`.",
                self.programs.join(" and ")
            )
        }
    }

    fn conda_home(&self) -> PathBuf {
        target_dir().join("conda").join(self.programs[0])
    }
}

/// Installs Debian's packages, which are separated by spaces.
pub(crate) fn apt_install(packages: &str) -> Result<()> {
    ensure!(is_root(), "only root can install {packages}");
    let apt = |arguments: &str| {
        run(Command::new("apt-get").args(arguments.split(' ')).env("DEBIAN_FRONTEND", "noninteractive"))
    };
    apt("update -qq").and_then(|()| apt(&format!("install -qq --no-install-recommends {packages}")))
}

/// Whether this process runs as root.
pub fn is_root() -> bool {
    id(&["-u"]).is_ok_and(|user| user == 0)
}

/// Runs `id` with these arguments, and returns the number that it prints.
pub fn id(arguments: &[&str]) -> Result<u32> {
    Ok(String::from_utf8(Command::new("id").args(arguments).output()?.stdout)?.trim().parse()?)
}

/// The first folder that has all of these programs, among the `PATH` and some others.
fn folder_with(programs: &[&str], others: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let has = |folder: &Path, name| folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)).is_file();
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(others).find(|folder| programs.iter().all(|name| has(folder, name)))
}
