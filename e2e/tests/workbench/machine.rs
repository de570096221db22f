//! What a program may expect of any ordinary machine.

use sandglass_e2e::{Cluster, json};

use crate::{Conversation, run};

/// A program in each workbench language that has a shell run `command`.
fn shelling_out(command: &str) -> [(&'static str, String); 5] {
    let c = format!("#include <stdlib.h>\nint main(void) {{ return system({command:?}) != 0; }}");
    [
        (
            "bash",
            format!("sh -c '{}'", command.replace('\'', r"'\''")),
        ),
        (
            "python",
            format!("import subprocess; subprocess.run({command:?}, shell=True, check=True)"),
        ),
        (
            "javascript",
            format!("require('child_process').execSync({command:?}, {{ stdio: 'inherit' }})"),
        ),
        ("c", c.clone()),
        ("cpp", c),
    ]
}

#[tokio::test]
async fn every_language_sees_the_same_programs_processors_and_environment() {
    let command = "nproc; getconf _NPROCESSORS_ONLN; python -c 'import os; print(os.cpu_count())'; \
                   node -p 'os.availableParallelism()'; ulimit -n; ls /usr/bin /opt/sandglass | cksum; \
                   env | grep -vE '^(_|SHLVL|HOSTNAME|FILE_BASE_URL)=' | sort";
    let mut seen = Vec::new();
    for (language, code) in shelling_out(command) {
        seen.push((
            language,
            run(language, &code).await.ok().stdout().to_owned(),
        ));
    }
    assert!(seen[0].1.starts_with("1\n1\n1\n1\n"), "{seen:#?}");
    assert!(
        seen.iter().all(|(_, stdout)| *stdout == seen[0].1),
        "{seen:#?}"
    );
}

#[tokio::test]
async fn old_time_zone_names_work_in_every_language() {
    let script = "console.log(new Date(1782864000e3).getHours())";
    let shell = r#"
        date -d @1782864000 +%H%Z
        python -c 'import datetime, pytz, time, zoneinfo
for zone in zoneinfo.ZoneInfo("Asia/Calcutta"), pytz.timezone("Europe/Kiev"):
    print(datetime.datetime.fromtimestamp(1782864000, zone).strftime("%H:%M"))
print(time.localtime(1782864000).tm_hour)'"#;
    let go = r#"package main; import ("fmt"; "time"); func main() { fmt.Println(time.Unix(1782864000, 0).Hour()) }"#;
    let mcp = Cluster::connect().await.mcp();
    for (language, code, expected) in [
        ("bash", shell, "17PDT\n05:30\n03:00\n17\n"),
        ("javascript", script, "17\n"),
        ("typescript", script, "17\n"),
        ("go", go, "17\n"),
    ] {
        let arguments =
            json!({"language": language, "code": code, "environment": {"TZ": "US/Pacific"}});
        mcp.execute(arguments).await.printed(expected);
    }
}

#[tokio::test]
async fn the_common_locales_are_there() {
    let code = "
import datetime, locale
for name in 'en_US.UTF-8', 'en_IN.utf8', 'de_DE':
    locale.setlocale(locale.LC_ALL, name)
    print(locale.currency(123456.5, grouping=True), datetime.date(2026, 3, 1).strftime('%B'))";
    run("python", code)
        .await
        .printed("$123,456.50 March\n₹1,23,456.50 March\n123.456,50 € März\n");
}

#[tokio::test]
async fn desktop_font_names_and_the_main_scripts_have_fonts() {
    let code = r#"
        for name in Arial Helvetica "Times New Roman" "Courier New" Calibri Cambria; do fc-match -f '%{family[0]}\n' "$name"; done
        for language in ar bn el he hi ja ko ru ta th zh-cn und-zsye; do fc-list ":lang=$language" | grep -q . || echo "no $language"; done
        # A stale cache would be made again here, in every run that draws text.
        ls ~/.cache/fontconfig 2>/dev/null; true"#;
    let families =
        "Liberation Sans\nLiberation Sans\nLiberation Serif\nLiberation Mono\nCarlito\nCaladea\n";
    run("bash", code).await.printed(families);
}

#[tokio::test]
async fn mnt_data_is_the_workspace_in_every_image() {
    let chat = Conversation::start().await;
    let go = r#"package main; import "os"; func main() { os.WriteFile("/mnt/data/go", []byte("3"), 0o644) }"#;
    chat.run("python", "open('/mnt/data/python', 'w').write('1')")
        .await
        .ok()
        .file("python");
    chat.run("typescript", "await Bun.write('/mnt/data/typescript', '2')")
        .await
        .ok();
    chat.run("go", go).await.ok();
    chat.run("bash", "cat python typescript /mnt/data/go")
        .await
        .printed("123");
}

#[tokio::test]
async fn a_result_that_is_left_in_tmp_gets_a_note() {
    let result = run("bash", "echo '# Title' | pandoc -o /tmp/report.docx")
        .await
        .ok();
    result.says("\"/tmp/report.docx\" was not kept");
}

#[tokio::test]
async fn the_limits_have_room_for_parallel_builds_and_tests() {
    let code = r#"
        cd /tmp
        for n in $(seq 24); do echo "int f$n(void) { return $n; }" >"f$n.c"; done
        make --silent -j $(printf 'f%s.o ' $(seq 24)) && ls ./*.o | wc -l
        for n in $(seq 8); do echo "require('node:test')('t', () => {})" >"t$n.test.js"; done
        node --test --test-concurrency=8 --test-reporter=tap | grep '^# pass'"#;
    run("bash", code).await.printed("24\n# pass 8\n");
}
