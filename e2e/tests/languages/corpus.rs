//! Programs that could tell a started interpreter from a new one. Each gets "one\ntwo\n" as input.

pub struct Program {
    pub about: &'static str,
    pub code: &'static str,
    /// Part of the right output.
    pub prints: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    pub environment: &'static [(&'static str, &'static str)],
}

const fn program(about: &'static str, prints: &'static str, code: &'static str) -> Program {
    Program {
        about,
        code,
        prints,
        files: &[],
        environment: &[],
    }
}

pub const PYTHON: &[Program] = &[
    Program {
        environment: &[("GREETING", "a=b é")],
        ..program(
            "the main module, its streams, its children and a daemon thread",
            "py\nchild a=b é\n",
            r#"
"""Its docstring."""
import gc, os, pickle, random, signal, sys, threading, time, warnings
class Point: pass
print(__name__, __file__, __doc__, __spec__, __package__, type(__loader__).__name__, sorted(globals()))
print(sys.argv, sys.orig_argv, sys.flags, os.getcwd(), os.listdir(), gc.isenabled())
print([folder for folder in sys.path if folder != "/sandglass/code"])
print(type(pickle.loads(pickle.dumps(Point()))), signal.getsignal(signal.SIGINT), sys.exc_info())
print(input(), repr(sys.stdin.read()), sys.stdout.encoding, sys.stdout.isatty(), os.open("/dev/null", 0))
threading.Thread(target=time.sleep, args=(500,), daemon=True).start()
random.seed(7); print(random.random())
warnings.warn("careful", DeprecationWarning)
print("py"); os.system("echo child $GREETING; ls /proc/self/fd"); print("end")
"#,
        )
    },
    program(
        "threads, exit handlers and files left open, in that order",
        "thread\nlast in\nfirst in\n",
        r#"
import atexit, sys, threading
log = open("log.txt", "w")
def late():
    threading.main_thread().join()
    print("thread"); log.write("from the thread")
atexit.register(print, "first in"); atexit.register(print, "last in")
threading.Thread(target=late).start()
sys.exit("a message")
"#,
    ),
    program(
        "finalizers",
        "finalized\n",
        r#"
import zipfile
archive = zipfile.ZipFile("a.zip", "w"); archive.writestr("a", "text")
class Noisy:
    def __del__(self): print("finalized")
noisy = Noisy()
raise SystemExit(300)
"#,
    ),
    program(
        "processes of every kind, and a chained traceback",
        "spawn [1, 4]\n",
        r#"
import multiprocessing, os, sys, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def square(n): return n * n
if __name__ == "__main__":
    if os.fork() == 0:
        sys.exit(9)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map(square, [1, 2]))
    try:
        square(None)
    except TypeError as error:
        raise ValueError("bad total") from error
"#,
    ),
    Program {
        files: &[
            ("random.py", "WHOSE = 'mine'"),
            ("resource.py", "WHOSE = 'too'"),
            ("json/__init__.py", ""),
        ],
        ..program(
            "workspace modules with the names of preloaded ones",
            "mine too False\n",
            "import json, random, resource\nprint(random.WHOSE, resource.WHOSE, hasattr(json, 'loads'))",
        )
    },
    Program {
        environment: &[("PYTHONHASHSEED", "1"), ("TZ", "JST-9")],
        ..program(
            "settings that are read at start-up, and an interrupt",
            "JST",
            "import time\nprint(hash('a'), time.tzname)\nraise KeyboardInterrupt",
        )
    },
];

pub const JAVASCRIPT: &[Program] = &[
    Program {
        environment: &[("GREETING", "a=b é"), ("TZ", "Asia/Tokyo")],
        ..program(
            "the main module, its children and the order of callbacks",
            "child a=b é\n",
            r#"
const { execSync } = require("child_process");
console.log(require.main === module, __filename, process.argv.slice(1), process.cwd(), new Date(0).getHours());
console.log(require("fs").readFileSync(0, "utf8"), { nested: [1, { deep: new Map([[1, 2]]) }] });
execSync("echo child $GREETING; test -e /proc/self/fd/4 && echo leaked; true", { stdio: "inherit" });
setTimeout(() => console.log("timer"), 20);
Promise.resolve().then(() => console.log("promise"));
process.once("beforeExit", () => setTimeout(() => console.log("more work"), 1));
process.on("exit", (code) => { console.log("exit", code); process.exitCode = 5; });
"#,
        )
    },
    program(
        "a module that ends by running out of work",
        "written\n",
        r#"
import { createWriteStream } from "node:fs";
createWriteStream("out.txt").end("x".repeat(100000), () => console.log("written"));
console.log(import.meta.url, import.meta.main);
process.exitCode = 258;
"#,
    ),
    program(
        "a rejection that nobody handles",
        "before\n",
        r#"
console.log("before");
setTimeout(() => console.log("never"), 5000);
setTimeout(async () => { throw new TypeError("bad total"); }, 1);
"#,
    ),
];

pub const BASH: &[Program] = &[
    program(
        "the main script, its options and its descriptors",
        "main\n",
        r#"
[[ ${BASH_SOURCE[0]} == "$0" ]] && echo main
(return 0 2>/dev/null) && echo sourced
echo "$0 $# $- $? $SHLVL $LINENO ${FUNCNAME[*]} ${BASH_ENV-unset}"
declare -F; compgen -v __; trap -p; jobs; shopt extglob; ls /proc/self/fd
read -r first; echo "$first"; cat
shopt -s extglob
case ab in +([a-b])) echo pattern ;; esac
wait
set -x; : traced
"#,
    ),
    program(
        "strict mode and traps",
        "failed on line 5\nleaving with 1\n",
        r#"
set -euo pipefail
trap 'echo "failed on line $LINENO"' ERR
trap 'echo "leaving with $?"' EXIT
false | cat
echo never
"#,
    ),
];
