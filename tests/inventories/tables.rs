//! Spreadsheets, the lists that programs print, and lines of a name and an address.

use super::{each, found, hosts};

const TWO: [&str; 2] = ["master ubuntu@192.0.2.10", "worker ubuntu@192.0.2.11"];

#[test]
fn a_sheet_is_read_by_its_header_however_it_was_saved() {
    for sheet in [
        "Hostname,IP,Role,User\ncp1,192.0.2.10,master,ubuntu\nw1,192.0.2.11,worker,ubuntu\n",
        "\u{feff}sep=;\r\nHOSTNAME;IP ADDRESS;ROLE;SSH USER\r\nCP1;192.0.2.10;Master;ubuntu\r\nW1;192.0.2.11;Worker;ubuntu",
        "role\tuser\tip\tname\ncontrol-plane\tubuntu\t192.0.2.10\tcp1\nnode\tubuntu\t192.0.2.11\tw1",
        "Name\t\tIP\t\tRole\tUser\ncp1\t\t192.0.2.10\tmaster\tubuntu\nw1\t192.0.2.11\tworker\tubuntu",
        "Lab: IP plan,,,,\n,,,,\n,Node,Mgmt IP,Type,Login\n,cp1,192.0.2.10/24,Control plane,ubuntu\n,,,,\n\n,w1,192.0.2.11/24,Worker (GPU),ubuntu\n",
        "#,Name,IP,Role,User,Notes\n1,cp1,192.0.2.10,master,ubuntu,\"new,\nin rack #2\"\n2,w1,192.0.2.11,worker,ubuntu,a=b",
        "\"name\", \"ip\", \"role\", \"user\"\n\"cp1\", \"192.0.2.10\", \"server\", \"ubuntu\"\n\"w1\", \"192.0.2.11\", \"agent\", \"ubuntu\"",
        "| Name | IP | Role | User |\n|---|---|---|---|\n| cp1 | 192.0.2.10 | master | ubuntu |\n| w1 | 192.0.2.11 | worker | ubuntu |",
        "name ip role user\ncp1 192.0.2.10 master ubuntu\nw1   192.0.2.11 worker ubuntu",
        r#"[{"name": "cp1", "ip": "192.0.2.10", "roles": ["master"], "user": "ubuntu"},
            {"name": "w1", "ip": "192.0.2.11", "roles": ["worker"], "user": "ubuntu"}]"#,
    ] {
        let run = hosts(sheet, "--json").ok();
        assert_eq!(each(&run, "node_name"), ["cp1", "w1"], "{sheet}");
        assert_eq!(found(run), TWO, "{sheet}");
    }
    hosts("Hostname,IP,Role\ncp1,192.0.2.10,master", "")
        .ok()
        .never_says("warning");
    assert_eq!(
        found(hosts("IP\n192.0.2.1", "--json")),
        ["worker 192.0.2.1"]
    );
}

#[test]
fn what_a_sheet_leaves_out_is_named() {
    let sheet = "Name,Public IP,Private IP,Role,RAM\nm,192.0.2.1,198.51.100.1,master+worker,8\n\
                 nas,192.0.2.2,,NFS server,4\nspare,,,worker,2";
    let run = hosts(sheet, "--json")
        .says("not used: RAM")
        .says("not master or worker: nas")
        .says("no address: spare");
    assert_eq!(each(&run, "node_address"), ["198.51.100.1"]);
    assert_eq!(found(run), ["both 192.0.2.1"]);
}

#[test]
fn a_password_in_a_sheet_is_never_shown() {
    let run = hosts("host,user,password\n192.0.2.11,admin,sesame@7", "--json");
    let run = run.says("passwords are not read").never_says("sesame");
    assert_eq!(found(run), ["worker admin@192.0.2.11"]);
    for slipped in [
        "password,host\nopen,sesame,192.0.2.1",
        "host,user,password\n192.0.2.1,sesame!",
        "192.0.2.1,admin,sesame@7\n192.0.2.2,admin,sesame@8",
    ] {
        hosts(slipped, "")
            .exits(2)
            .says("table")
            .never_says("sesame");
    }
}

#[test]
fn a_table_that_cannot_be_understood_is_refused_as_one() {
    for (table, line, advice) in [
        (
            "cp1,192.0.2.10,master\nw1,192.0.2.11,worker",
            1,
            "no header",
        ),
        ("192.0.2.11 w1 worker\n192.0.2.12 w2 worker", 1, "no header"),
        ("cp1 master\nw1 worker", 1, "no header"),
        (
            "Rechner;Adresse\ncp1;192.0.2.10\nw1;192.0.2.11",
            2,
            "no header",
        ),
        (
            "Name,LAN IP,SAN IP\nw1,192.0.2.1,198.51.100.1",
            1,
            "`SSH address`",
        ),
        (
            "Name,IP\nw1,192.0.2.1\n\nw2,DHCP",
            4,
            "should hold an IP address",
        ),
        ("Name IP\nbig box 192.0.2.1", 2, "does not fit"),
    ] {
        hosts(table, "")
            .exits(2)
            .says(&format!("given:{line}:"))
            .says("table")
            .says(advice);
    }
    let renamed = "Name,SSH address,SAN IP\nw1,192.0.2.1,198.51.100.1";
    assert_eq!(found(hosts(renamed, "--json")), ["worker 192.0.2.1"]);
}

#[test]
fn the_running_machines_of_a_programs_list_are_taken_by_their_first_address() {
    for list in [
        "Name                    State             IPv4             Image\n\
         m1                      Running           192.0.2.10       Ubuntu 24.04 LTS\n\
         \x20                                         198.51.100.1\n\
         old                     Stopped           --               Ubuntu 22.04 LTS\n\
         w1                      Running           192.0.2.11       Ubuntu 24.04 LTS\n",
        "Name,State,IPv4,IPv6,Release,AllIPv4\nm1,Running,192.0.2.10,,LTS,\"192.0.2.10,198.51.100.1\"\n\
         old,Stopped,,,LTS,\"\"\nw1,Running,192.0.2.11,,LTS,\"192.0.2.11\"",
        r#"{"list": [{"ipv4": ["192.0.2.10", "198.51.100.1"], "name": "m1", "release": "LTS", "state": "Running"},
            {"ipv4": [], "name": "old", "state": "Stopped"}, {"ipv4": ["192.0.2.11"], "name": "w1", "state": "Running"}]}"#,
        "+------+---------+------+\n| NAME |  STATE  | IPV4 | TYPE |\n+------+---------+------+\n\
         | m1 | RUNNING | 192.0.2.10 (eth0) | CONTAINER |\n|  |  | 198.51.100.1 (cni0) |  |\n+---+\n\
         | old | STOPPED |  | CONTAINER |\n| w1 | RUNNING | 192.0.2.11 (eth0) | CONTAINER |",
    ] {
        let run = hosts(list, "--json")
            .says("not running: old")
            .says("names no roles");
        assert_eq!(each(&run, "node_name"), ["m1", "w1"], "{list}");
        assert_eq!(
            found(run),
            ["worker 192.0.2.10", "worker 192.0.2.11"],
            "{list}"
        );
    }
    let nodes = "NAME   STATUS   ROLES           INTERNAL-IP   EXTERNAL-IP\n\
                 m1     Ready    control-plane   192.0.2.10    <none>\n\
                 w1     Ready    <none>          192.0.2.11    <none>";
    assert_eq!(
        found(hosts(nodes, "--json")),
        ["master 192.0.2.10", "worker 192.0.2.11"]
    );
}

#[test]
fn a_name_beside_an_address_is_its_nodes_name() {
    for lines in [
        "w1 192.0.2.11\nw2 192.0.2.12",
        "w1,192.0.2.11\nw2,192.0.2.12",
        "127.0.0.1 localhost\n127.0.1.1 desk\n::1 localhost ip6-localhost\nff02::1 ip6-allnodes\n\
         192.0.2.11\tw1.example w1\n2001:db8::11 w1\n192.0.2.12 w2 # new",
    ] {
        let run = hosts(lines, "--json").ok();
        assert_eq!(each(&run, "node_name"), ["w1", "w2"], "{lines}");
        assert_eq!(
            found(run),
            ["worker 192.0.2.11", "worker 192.0.2.12"],
            "{lines}"
        );
    }
}

#[test]
fn a_plain_list_is_not_taken_for_a_table() {
    for (list, count) in [
        ("server, node", 2),
        ("master worker", 2),
        ("node\nnode2", 2),
        ("ip-10-0-0-1 ip-10-0-0-2\nip-10-0-0-3 ip-10-0-0-4", 4),
        ("# name, ip\nw1, w2\nw3, w4", 4),
        ("w1 # new host\nw2 # old box", 2),
        ("w1\nw2 # GPU host\nw3", 3),
        ("w1  # rack 2, hostname\nw2", 2),
        ("#\tHostname\tIP\nw1\nw2", 2),
        ("192.0.2.1 192.0.2.2\n192.0.2.3 192.0.2.4", 4),
        ("192.0.2.1 ops@w2\n192.0.2.3 w4:22", 4),
    ] {
        assert_eq!(
            found(hosts(list, "--json").says("Read as a host list")).len(),
            count,
            "{list}"
        );
    }
}

#[test]
fn a_comment_does_not_make_a_table_of_another_format() {
    for file in [
        "#\tHostname\tIP\nworkers: [192.0.2.11]",
        ";hostname\n[workers]\n192.0.2.11",
        ";; host\n[workers]\n192.0.2.11",
        "#\tHostname\tIP\nall: {hosts: {192.0.2.11: }}",
    ] {
        assert_eq!(
            found(hosts(file, "--json")),
            ["worker 192.0.2.11"],
            "{file}"
        );
    }
}
