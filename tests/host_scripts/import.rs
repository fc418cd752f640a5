//! What import.sh leaves under an image's name.

use super::sandbox::Sandbox;

/// Each name is a file that holds its image, and `pinned` if it is. Like the real one, it moves the names and then
/// unpacks, which fails for the image `broken`.
const CTR: &str = r#"[[ $1 == -n ]] || exit 0
    shift 3; cd /images
    case $1 in
      ls) for name in *; do echo "${name//+//}"; done ;;
      tag) cp "${3//\//+}" "${4//\//+}" ;;
      rm) rm "${2//\//+}" ;;
      label) sed -i 's/ pinned//; s/$/ pinned/' "$2" ;;
      import) echo "$(<"$4")" >shop:1; cp "$4" new:1; [[ $(<"$4") != broken ]] ;;
    esac"#;

/// The step's last line, and the names afterwards, on a host that has shop:1 and what a power cut left.
fn import(image: &str) -> (String, String) {
    let host = Sandbox::with(&["/images/k8s-cluster.invalid+previous:7"]);
    host.program("ctr", CTR);
    host.write("/images/shop:1", "old pinned\n");
    host.write("/incoming/a.tar", &format!("{image}\n"));
    let inputs = "INCOMING=/incoming ARCHIVE=a.tar PLATFORM=linux/amd64 IMAGES=(new:1 shop:1) IMPORTED_AS=(new:1 shop:1)";
    let end = host.run(inputs, &["import"], "").pop().unwrap();
    assert!(!host.has("/incoming/a.tar"));
    (
        end,
        host.sh(r#"cd /images; for name in *; do echo "$name=$(<"$name")"; done"#),
    )
}

#[test]
fn imported_images_are_pinned() {
    let (end, names) = import("good");
    assert_eq!(end, "end 0");
    assert_eq!(names, "new:1=good pinned\nshop:1=good pinned");
}

#[test]
fn a_failed_import_leaves_each_name_as_it_was() {
    let (end, names) = import("broken");
    assert_eq!(end, "end 1");
    assert_eq!(names, "shop:1=old pinned");
}
