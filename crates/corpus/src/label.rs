//! The words that people use for labels.

/// What a label says about its row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    Benign,
    Attack(Option<String>),
}

const BENIGN: &str = "false no n benign normal norm clean safe good legitimate legit valid \
    harmless negative neg ham plain plaintext none nonmalicious notmalicious nonattack white";
const ATTACK: &str = "true yes y attack attacks malicious anomalous anom abnormal bad \
    positive pos evil unsafe injection payload threat black";

/// Each class, then its other names with everything but letters and digits removed.
const CLASSES: [&str; 16] = [
    "sqli sql sqlinjection sqlinj sqlia blindsqli",
    "nosql nosqli nosqlinjection mongodbinjection",
    "ldap ldapi ldapinjection",
    "xpath xpathi xpathinjection",
    "xss crosssitescripting crosssitescriptingxss htmlinjection",
    "traversal pathtraversal directorytraversal dirtraversal lfi rfi fileinclusion \
     localfileinclusion remotefileinclusion",
    "cmdi cmd cmdexe cmdinjection command commandinjection oscommandinjection oscommanding \
     commandexecution shellinjection shellshock rce",
    "code codeinjection codeexecution remotecodeexecution phpinjection log4j log4shell",
    "ssti templateinjection serversidetemplateinjection",
    "ssi ssiinjection serversideinclude serversideincludes",
    "xxe xmlexternalentity xmlexternalentities xxeinjection",
    "ssrf serversiderequestforgery",
    "crlf crlfi crlfinjection headerinjection responsesplitting httpresponsesplitting",
    "deser deserialization deserialisation insecuredeserialization unsafedeserialization \
     insecuredeserialisation unsafedeserialisation",
    "anomaly",
    "other",
];

impl Label {
    /// The meaning of a label, if it is a known one.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let word = squeeze(text);
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        if is_number {
            return match text.trim().replace(',', ".").parse::<f64>() {
                Ok(0.0) => Some(Self::Benign),
                Ok(1.0) => Some(Self::Attack(None)),
                _ => None,
            };
        }
        if lists(BENIGN, &word) {
            Some(Self::Benign)
        } else if lists(ATTACK, &word) {
            Some(Self::Attack(None))
        } else {
            known_class(&word).map(|class| Self::Attack(Some(class.to_owned())))
        }
    }

    /// Takes the class from a field of its own, which may name a class that we do not know.
    pub(crate) fn with_class(self, class: &str) -> Self {
        match (self, Self::parse(class)) {
            (Self::Benign, _) => Self::Benign,
            (_, Some(Self::Attack(Some(known)))) => Self::Attack(Some(known)),
            (_, None) if !class.trim().is_empty() => {
                Self::Attack(Some(class.trim().to_lowercase()))
            }
            (label, _) => label,
        }
    }
}

/// Letters and digits alone, in lower case: `SQL Injection` and `sql_injection` are one word.
pub(crate) fn squeeze(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

fn known_class(word: &str) -> Option<&'static str> {
    CLASSES.iter().find(|names| lists(names, word))?.split(' ').next()
}
