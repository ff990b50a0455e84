//! Turns argocd-image-updater's images into rules that choose the same tags.

use std::collections::BTreeMap;

use digestpin_plugin::image::{Name, Reference};
use digestpin_plugin::problem::{Problem, Problems};
use digestpin_plugin::select::{compile_glob, compile_regex};
use digestpin_plugin::settings::table::PerImage::{self, *};
use digestpin_plugin::settings::{Key, Settings, Values};

use super::report::{Remarks, Topic};
use super::template::{Syntax, UNKNOWN};
use super::updater::{self, Configuration};

/// What is known about the Application that the rules are for.
pub struct Context<'a> {
    pub configuration: &'a Configuration,
    pub syntax: Syntax,
    pub is_helm: bool,
    /// `status.summary.images`, if the input has it.
    pub running: Option<Vec<Name>>,
}

#[derive(Default)]
pub struct Rules {
    pub settings: Vec<(String, String)>,
    /// Helm values, and the image names that argocd-image-updater forced on them.
    pub helm_names: Vec<(String, String)>,
}

struct Rule<'a> {
    alias: String,
    name: &'a str,
    /// The tag that the `digest` strategy follows.
    followed: Option<&'a str>,
    options: BTreeMap<PerImage, String>,
}

impl Context<'_> {
    pub fn rules(&self, remarks: &mut Remarks) -> Result<Rules, Problems> {
        let (mut problems, mut output) = (Problems::default(), Rules::default());
        let mut rules: Vec<Rule> = Vec::new();
        for image in &self.configuration.images {
            let Some(mut rule) = problems.take(self.rule(image, remarks)) else {
                continue;
            };
            self.targets(image, &mut rule, &mut output, remarks);
            match rules
                .iter_mut()
                .find(|known| known.choice().eq(rule.choice()))
            {
                Some(known) => known.absorb(rule),
                None => {
                    rule.alias = free_alias(&rule.alias, &rules);
                    rules.push(rule);
                }
            }
        }
        drop_contested_helm_values(&mut rules, remarks);
        problems.take(tell_apart(&mut rules));
        for rule in rules {
            problems.take(self.check(&rule));
            let named = |(setting, value)| (key(&rule.alias, setting), value);
            output.settings.extend(rule.options.into_iter().map(named));
        }
        problems.or(output)
    }

    fn rule<'a>(
        &self,
        image: &'a updater::Image,
        remarks: &mut Remarks,
    ) -> Result<Rule<'a>, Problem> {
        let written = image.image_name.trim();
        let refuse =
            |cause: &str, remedy: &str| Problem::new(format!("`{written}`"), cause, remedy);
        let (name, constraint) = self.split(written);
        if self.syntax.mask(written).contains('@') {
            remarks.differs(format!(
                "The digest in `{written}` is dropped. argocd-image-updater ignored it."
            ));
        }
        let mut rule = Rule {
            alias: self.legal_alias(&image.alias, name),
            name,
            followed: None,
            options: BTreeMap::new(),
        };
        if self.choose(image, constraint, &mut rule, remarks).is_none() {
            let cause =
                "the strategy `digest` has no tag that its filters admit, so it was never updated";
            return Err(refuse(cause, "name the tag to follow, or remove the image"));
        }
        if let Some(verification) = image
            .verification
            .as_ref()
            .filter(|it| it.enabled != Some(false))
        {
            let secret = verification.cosign_key.as_ref();
            let secret = secret
                .ok_or_else(|| refuse("it is verified with no `cosignKey`", "name the key"))?;
            let key = format!("{}/{}", secret.secret_name, secret.key);
            remarks.add(Topic::Provide, format!("The cosign key in the Secret and field `{key}`, under that name in `cosignKeys` of the operator's file."));
            rule.options.insert(Verify, key);
        }
        remark_on_login(image.settings.pull_secret.trim(), name, remarks);
        Ok(rule)
    }

    /// Sets the options that choose a tag. `None` if they could never choose one.
    fn choose<'a>(
        &self,
        image: &updater::Image,
        constraint: Option<&'a str>,
        rule: &mut Rule<'a>,
        remarks: &mut Remarks,
    ) -> Option<()> {
        let (settings, name) = (&image.settings, rule.name);
        let strategy = self.strategy(settings.update_strategy.trim(), name, remarks);
        let mut dropped = |what: &str| {
            remarks.differs(format!(
                "`{name}`: {what} is dropped. It had no effect with the strategy `{strategy}`."
            ))
        };
        let mut allowed = Some(settings.allow_tags.trim())
            .filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("any"));
        let mut ignored = Vec::new();
        for glob in settings
            .ignore_tags
            .iter()
            .map(|it| it.trim())
            .filter(|it| !it.is_empty())
        {
            if self.syntax.is_templated(glob)
                || read([(Image, "x"), (IgnoreTags, glob)], "X").is_ok()
            {
                ignored.push(glob);
            } else {
                dropped(&format!("the ignored tag `{glob}`, which is no glob,"));
            }
        }
        let (mut constraint, mut platforms) = (constraint, &settings.platforms[..]);
        if matches!(strategy, "newest-build" | "alphabetical")
            && let Some(text) = constraint.take()
        {
            dropped(&format!("`:{text}`"));
        }
        if matches!(strategy, "semver" | "alphabetical")
            && !std::mem::take(&mut platforms).is_empty()
        {
            dropped("`platforms`");
        }
        if strategy == "digest" {
            let tag = constraint?;
            let regex = allowed.and_then(|it| compile_regex(it.strip_prefix("regexp:")?).ok());
            let is_ignored = ignored
                .iter()
                .any(|glob| compile_glob(glob).is_ok_and(|glob| glob.is_match(tag)));
            if !self.syntax.is_templated(tag)
                && (is_ignored || regex.is_some_and(|regex| !regex.is_match(tag)))
            {
                return None;
            }
            if allowed.take().is_some() | !std::mem::take(&mut ignored).is_empty() {
                dropped("the filter on tags");
            }
            rule.followed = Some(tag);
        }
        // Before 1.3, no constraint also admitted pre-releases, as which variants such as `-alpine` count.
        if strategy == "semver"
            && self.configuration.is_legacy
            && allowed.is_some_and(asks_for_a_suffix)
        {
            constraint = constraint.or(Some(">=0.0.0-0"));
        }
        let options = [
            (
                Image,
                constraint.map_or(name.into(), |it| format!("{name}:{it}")),
            ),
            (Strategy, strategy.into()),
            (AllowTags, allowed.unwrap_or_default().into()),
            (IgnoreTags, ignored.join(",")),
            (Platforms, platforms.join(",")),
        ];
        rule.options
            .extend(options.into_iter().filter(|(_, value)| !value.is_empty()));
        Some(())
    }

    fn strategy<'a>(&self, written: &'a str, name: &str, remarks: &mut Remarks) -> &'a str {
        match written.to_ascii_lowercase().as_str() {
            "" | "semver" => "semver",
            "digest" => "digest",
            "alphabetical" | "name" => "alphabetical",
            "newest-build" | "latest" => "newest-build",
            _ if self.syntax.is_templated(written) => written,
            _ => {
                remarks.differs(format!("`{name}`: the unknown strategy `{written}` becomes `semver`, which it meant before."));
                "semver"
            }
        }
    }

    /// Sets where the chosen image goes.
    fn targets(
        &self,
        image: &updater::Image,
        rule: &mut Rule,
        output: &mut Rules,
        remarks: &mut Remarks,
    ) {
        let (targets, name) = (&image.targets, rule.name);
        let replaced = targets.kustomize.as_ref().and_then(|it| it.name.as_deref());
        let replaced = replaced.map(|it| self.split(it).0).filter(|it| *it != name);
        rule.options
            .extend(replaced.map(|it| (Replaces, it.into())));
        let is_optional = !image.settings.force_update && self.may_be_absent(name, replaced);
        if is_optional {
            rule.options.insert(Optional, "true".into());
        }
        if targets.plugin.is_some() || (targets.helm.is_some() && !self.is_helm) {
            remarks.differs(format!(
                "`{name}`: its target is dropped, since it is for another type of source."
            ));
        } else if self.is_helm && is_optional {
            // In an Application without this image, the same value may be another image's tag.
            remarks.differs(format!("`{name}` may be absent, so its rule is optional and sets no Helm value. Labels, variables and plain Jobs no longer follow its tag."));
        } else if self.is_helm {
            let helm = targets.helm.as_ref();
            let value = match helm.and_then(|it| it.spec.clone()) {
                Some(path) => (HelmImage, path),
                None => (
                    HelmTag,
                    helm.and_then(|it| it.tag.clone())
                        .unwrap_or("image.tag".into()),
                ),
            };
            let forced = helm
                .and_then(|it| it.name.clone())
                .filter(|_| image.settings.force_update && value.0 == HelmTag);
            output
                .helm_names
                .extend(forced.map(|path| (path, name.into())));
            rule.options.extend([value]);
        }
    }

    /// argocd-image-updater passes over an image that does not run, where a rule would fail.
    fn may_be_absent(&self, name: &str, replaced: Option<&str>) -> bool {
        let configuration = self.configuration;
        match &self.running {
            Some(running) => !replaced
                .into_iter()
                .chain([name])
                .any(|it| it.parse().is_ok_and(|it| running.contains(&it))),
            None => {
                configuration.is_shared
                    && configuration.images.len() > 1
                    && !self.syntax.is_templated(name)
            }
        }
    }

    /// The name and the constraint, without a digest.
    fn split<'a>(&self, written: &'a str) -> (&'a str, Option<&'a str>) {
        let written = self
            .syntax
            .split_once(written, '@')
            .map_or(written, |(rest, _)| rest);
        let (name, rest) =
            written.split_at(Reference::split_name(&self.syntax.mask(written)).0.len());
        (
            name.trim(),
            rest.get(1..).map(str::trim).filter(|it| !it.is_empty()),
        )
    }

    fn legal_alias(&self, alias: &str, name: &str) -> String {
        let legal = |text: &str| {
            text.replace(|c: char| !c.is_ascii_alphanumeric(), "")
                .to_ascii_uppercase()
        };
        let name = self.syntax.mask(name);
        let candidates = [
            &self.syntax.mask(alias),
            name.rsplit('/').next().unwrap_or_default(),
        ];
        candidates
            .map(legal)
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or("APP".into())
    }

    /// Has digestpin's own parser read the rule, as far as no template decides it.
    fn check(&self, rule: &Rule) -> Result<(), Problems> {
        let is_literal = |(_, value): &(PerImage, &str)| !self.syntax.is_templated(value);
        let mut options: BTreeMap<_, _> = (rule.options.iter())
            .map(|(setting, value)| (*setting, value.as_str()))
            .filter(is_literal)
            .collect();
        let masked = self.syntax.mask(&rule.options[&Image]);
        let constraint = Reference::split_name(&masked)
            .1
            .filter(|it| !it.contains(UNKNOWN));
        let stand_in = constraint.map_or("x".into(), |it| format!("x:{it}"));
        options.entry(Image).or_insert(&stand_in);
        if options.contains_key(&Strategy) {
            read(options, &rule.alias)
        } else {
            Ok(())
        }
    }
}

impl Rule<'_> {
    /// All but where the result goes.
    fn choice(&self) -> impl Iterator<Item = (&PerImage, &String)> {
        self.options
            .iter()
            .filter(|(setting, _)| !matches!(setting, Replaces | HelmTag | HelmImage))
    }

    fn absorb(&mut self, other: Rule) {
        for (setting, value) in other.options {
            let list = self.options.entry(setting).or_insert_with(|| value.clone());
            if *list != value && !list.split(',').any(|item| item == value) {
                list.extend([",", &value]);
            }
        }
    }
}

fn key(alias: &str, setting: PerImage) -> String {
    let alias = alias.into();
    Key::PerImage { alias, setting }.to_string()
}

fn read<'a>(
    options: impl IntoIterator<Item = (PerImage, &'a str)>,
    alias: &str,
) -> Result<(), Problems> {
    let mut values = Values::default();
    for (setting, value) in options {
        values.set(&key(alias, setting), value, "the migrated settings");
    }
    Settings::read(&values).map(drop)
}

fn free_alias(wanted: &str, rules: &[Rule]) -> String {
    let numbered = (2..rules.len() + 4).map(|number| format!("{wanted}{number}"));
    let is_free =
        |alias: &String| alias != "PATHS" && rules.iter().all(|rule| rule.alias != *alias);
    [wanted.to_owned()]
        .into_iter()
        .chain(numbered)
        .find(is_free)
        .unwrap_or_default()
}

/// Whether a regular expression has a `-` outside its character classes.
fn asks_for_a_suffix(regex: &str) -> bool {
    regex
        .split('[')
        .flat_map(|piece| piece.rsplit(']').next())
        .any(|outside| outside.contains('-'))
}

/// Two rules cannot both set one value, as two images do that were left with `image.tag`.
fn drop_contested_helm_values(rules: &mut [Rule], remarks: &mut Remarks) {
    for setting in [HelmTag, HelmImage] {
        let paths: Vec<_> = rules
            .iter()
            .filter_map(|rule| rule.options.get(&setting).cloned())
            .collect();
        for rule in rules.iter_mut() {
            let is_contested =
                |path: &&String| paths.iter().filter(|other| other == path).count() > 1;
            if let Some(path) = rule.options.get(&setting).filter(is_contested) {
                remarks.differs(format!("Several images set the Helm value `{path}`. Now none does, and each is pinned where it stands."));
                rule.options.remove(&setting);
            }
        }
    }
}

/// A rule governs every use of its repository, so two for the same one have to be narrowed.
fn tell_apart(rules: &mut [Rule]) -> Result<(), Problem> {
    let governed = |rule: &Rule| {
        let name = rule
            .options
            .get(&Replaces)
            .map_or(rule.name, String::as_str);
        name.parse::<Name>()
            .map_or(name.into(), |name| name.to_string())
    };
    let all: Vec<_> = rules.iter().map(governed).collect();
    let mut general = Vec::new();
    for (rule, name) in rules
        .iter_mut()
        .zip(&all)
        .filter(|(_, name)| all.iter().filter(|it| it == name).count() > 1)
    {
        match rule.followed {
            Some(tag)
                if rule.options.contains_key(&HelmTag) || rule.options.contains_key(&HelmImage) =>
            {
                rule.options
                    .insert(Replaces, format!("{}:{tag}", rule.name));
            }
            _ if general.contains(&name) => {
                let remedy = "migrate with one of them, then add the other and narrow both with `_REPLACES=name:glob`";
                return Err(Problem::new(
                    format!("`{}`", rule.name),
                    "two entries choose different tags of it",
                    remedy,
                ));
            }
            _ => general.push(name),
        }
    }
    Ok(())
}

fn remark_on_login(credentials: &str, name: &str, remarks: &mut Remarks) {
    let what = match credentials.split_once(':') {
        _ if credentials.is_empty() => return,
        Some(("secret" | "pullsecret", reference)) => {
            let secret = reference.split('#').next().unwrap_or_default();
            format!("Mount the Secret `{secret}` at `/etc/digestpin/secrets/{secret}` in")
        }
        Some(("env", variable)) => format!("Set the variable `{variable}` in"),
        Some(("ext", program)) => format!("Mount the program `{program}` in"),
        _ => "Make the login available to".into(),
    };
    let host = name
        .parse::<Name>()
        .map_or(name.split('/').next().unwrap_or_default().into(), |name| {
            name.host().to_owned()
        });
    remarks.add(Topic::Provide, format!("{what} the sidecar and the watcher, and give the registry `{host}` `credentials: {credentials}` in the operator's file."));
}
