//! Host ranges in Ansible's notation: `w[01:12]`, `10.0.0.[11:19]`, `rack[a:c]`, `n[0:8:2]`.

use super::pattern;

/// Kubernetes' own supported limit.
pub const MAX_HOSTS: usize = 5000;

/// More than any user, name and port together. It bounds the memory that a range can take.
const LONGEST_HOST: usize = 512;

pub fn too_many_hosts() -> String {
    format!(
        "more than {MAX_HOSTS} hosts, which is the most that Kubernetes supports; check the ranges"
    )
}

/// Every name that `text` stands for. Brackets that hold no range, as round an IPv6 address, stay.
pub fn expand(text: &str) -> Result<Vec<String>, String> {
    expand_up_to(text, MAX_HOSTS)
}

pub fn expand_up_to(text: &str, limit: usize) -> Result<Vec<String>, String> {
    if text.len() > LONGEST_HOST {
        return Err(format!(
            "a host of {} characters is too long; a name has at most 253",
            text.len()
        ));
    }
    let mut names = vec![String::new()];
    let mut rest_from = 0;
    for range in
        pattern!(r"\[([0-9]+|[a-zA-Z]):([0-9]+|[a-zA-Z])(?::([0-9]+))?\]").captures_iter(text)
    {
        let whole = range.get_match();
        let items = items(
            &range[1],
            &range[2],
            range.get(3).map_or("1", |stride| stride.as_str()),
            limit,
        )
        .map_err(|reason| format!("the range {} in {text:?} {reason}", whole.as_str()))?;
        if names.len() * items.len() > limit {
            return Err(format!("{text:?} names {}", too_many_hosts()));
        }
        let literal = &text[rest_from..whole.start()];
        names = names
            .iter()
            .flat_map(|start| {
                items
                    .iter()
                    .map(move |item| format!("{start}{literal}{item}"))
            })
            .collect();
        rest_from = whole.end();
    }
    Ok(names
        .into_iter()
        .map(|start| start + &text[rest_from..])
        .collect())
}

/// The items of one range. It stops just past the limit, so that a runaway range costs nothing.
fn items(first: &str, last: &str, stride: &str, limit: usize) -> Result<Vec<String>, String> {
    let stride = stride
        .parse()
        .ok()
        .filter(|stride| *stride > 0)
        .ok_or("needs a step of 1 or more")?;
    let reversed = || format!("is reversed; write [{last}:{first}]");
    if let (Ok(from), Ok(to)) = (first.parse::<u64>(), last.parse::<u64>()) {
        if from > to {
            return Err(reversed());
        }
        let width = if first.starts_with('0') {
            first.len().min(20)
        } else {
            0
        };
        return Ok((from..=to)
            .step_by(stride)
            .take(limit + 1)
            .map(|n| format!("{n:0width$}"))
            .collect());
    }
    match (first.parse::<char>(), last.parse::<char>()) {
        (Ok(from), Ok(to)) if from.is_alphabetic() && to.is_alphabetic() => {
            if from.is_lowercase() != to.is_lowercase() {
                return Err("mixes upper and lower case".into());
            }
            if from > to {
                return Err(reversed());
            }
            Ok((from..=to).step_by(stride).map(String::from).collect())
        }
        _ => Err("must run from one number to another, or from one letter to another".into()),
    }
}

/// Settings for a property test that tries the same cases on every run, so that a failure repeats.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn pads_strides_and_multiplies() {
        assert_eq!(expand("w[08:10]").unwrap(), ["w08", "w09", "w10"]);
        assert_eq!(expand("n[0:4:2]:22").unwrap(), ["n0:22", "n2:22", "n4:22"]);
        assert_eq!(expand("[a:b][1:2]").unwrap(), ["a1", "a2", "b1", "b2"]);
        assert_eq!(expand("[fd00::1]:22").unwrap(), ["[fd00::1]:22"]);
    }

    #[test]
    fn refuses_what_cannot_be_meant() {
        assert!(expand("w[5:1]").unwrap_err().contains("write [1:5]"));
        assert!(expand("w[1:5:0]").unwrap_err().contains("step"));
        assert!(expand("w[1:c]").is_err());
        assert!(expand("w[1:99999999999]").unwrap_err().contains("5000"));
        assert!(expand("w[1:100][1:100]").unwrap_err().contains("5000"));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_range_counts_from_its_first_to_its_last(
            first in 0..300usize, span in 0..60usize, stride in 1..7usize, width in 0..6usize
        ) {
            let start = format!("{first:0width$}");
            let names = expand(&format!("w[{start}:{}:{stride}].lab", first + span)).unwrap();
            prop_assert_eq!(names.len(), span / stride + 1);
            for (index, name) in names.iter().enumerate() {
                let number = name.strip_prefix('w').unwrap().strip_suffix(".lab").unwrap();
                prop_assert_eq!(number.parse(), Ok(first + index * stride));
                prop_assert_eq!(number.len(), start.len().max((first + index * stride).to_string().len()));
            }
        }

        #[test]
        fn ranges_multiply_up_to_the_limit(rows in 1..120usize, columns in 1..120usize) {
            let count = expand(&format!("r[1:{rows}]c[1:{columns}]")).map(|names| names.len()).ok();
            prop_assert_eq!(count, Some(rows * columns).filter(|count| *count <= MAX_HOSTS));
        }

        #[test]
        fn any_text_is_refused_or_stays_within_the_limit(text in r"(\[[0-9aZ]{0,22}(:[0-9cZ]{0,22}){0,2}\]?|é|w){0,4}") {
            prop_assert!(expand(&text).map_or(true, |names| (1..=MAX_HOSTS).contains(&names.len())));
        }
    }
}
