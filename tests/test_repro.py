"""`devstate repro`: what goes into a program, and that it builds and reads as the suite does."""

import functools
import re
import statistics
import subprocess
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

import prerequisites
import repro_programs
from devstate.model import catalogue, expectations
from devstate.model.catalogue import Case, Needs
from devstate.model.errors import BadInput
from devstate.model.selection import Selection
from devstate.model.stack import Stack
from devstate.output import lookup
from devstate.probing import plan
from devstate.probing.options import Options
from devstate.repro import cxx, inlining, prelude, program, recipe, recorded, shaking, sources
from devstate.system.installation import CHECKOUT, CMAKE_CONFIG
from devstate.system.target import Target
from factories import linking, node, observed, run, write_run

AREAS = sorted(f.name for f in (CHECKOUT / "cases").iterdir() if any(f.rglob("*.cpp")))
# One program for each way of building or running one. The simulator can run them all.
FORMS = [
    "calls.AsFirstCall/cudaLaunchKernel",
    "primary.EveryRetainGivesTheSameContext[mask=reordered]",
    "primary.ReferencesHeldByRuntime[variant=two_runtimes]",
    "threads.MeaningOfNullStream[variant=per_thread]",
    "init.DeviceCountWithoutDriver[variant=static]",
    "process.ChildForkedAfterDriverStart",
    "enumeration.GridWidthIsLimited",
    "two_contexts.LaunchOfForeignFunction",
    "stack.PointerQueryOnUnboundThread/Pageable",
    "visibility.Grammar/TrailingCarriageReturn",
]


@pytest.fixture(scope="module")
def cases(installation):
    return catalogue.load(installation.probes)


@pytest.fixture(scope="module")
def text_of(cases, installation):
    return lambda job_id: program.for_job(lookup.find(job_id, cases), installation).text


@pytest.fixture
def simulated(installation, clean_environment, monkeypatch, tmp_path):
    monkeypatch.setattr("os.environ", {**clean_environment, "DEVSTATE_SIM_DIR": str(tmp_path)})
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")

    def runner(jobs, named=False):
        selection = Selection(ids=tuple(job.id for job in jobs if named), faults=named)
        chosen = Options(selection, target=Target(simulate=2))
        return repro_programs.Runner(chosen, installation, jobs)

    return runner


def own_program(folder, source, installation, above="", beside=""):
    start = '#include "devstate/probe.h"\n'
    (folder / "own.cpp").write_text(above + start + textwrap.dedent(source))
    (folder / "other.cpp").write_text(start + textwrap.dedent(beside))
    (folder / "own.sources").write_text("own.cpp\nother.cpp")
    executable = replace(linking("none"), command=(str(folder / "own"),))
    case = Case("own.Case", "A claim.", program=executable, root=folder, file="own.cpp", own=True)
    return program.for_job(plan.Job(case), installation)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("template <class T, class = void>\nstd::vector<T> Make(int a) { return {}; }", {"Make"}),
        ("constexpr std::size_t kBig = std::size_t{1} << 50;", {"kBig"}),
        ('const Row kRows[] = {{"}", [] { return 1; }}};', {"kRows"}),
        ("enum After : bool { kOne, kTwo = 1 };", {"After", "kOne", "kTwo"}),
        ("class Child : public Channel {\n  void Run() {}\n};", {"Child"}),
        ("using Use = std::function<Answer(int)>;", {"Use"}),
        ("[[noreturn]] inline void Leave(char c = '{') {\n  _exit(1);\n}", {"Leave"}),
        ("struct {\n  int lock;\n} defaults;", {"defaults"}),
        ("#define TWICE(a) \\\n  a; a", {"TWICE"}),
    ],
)
def test_a_declaration_is_one_piece_with_its_names(code, names):
    first, second = cxx.pieces(f"// Stray.\n\n// Its own.\n{code}\nint next;\n")
    assert (first.code, first.comment, first.names) == (code, "// Its own.\n", names)
    assert second.names == {"next"}


def test_scopes_are_opened_only_round_what_is_kept():
    source = "namespace a {\n#if X\nint x;\n#else\nint y;\n#endif\n}\nnamespace b {\nint z;\n}\n"
    assert cxx.joined(cxx.pieces(source)[1:2]) == "namespace a {\n#if !(X)\nint y;\n#endif\n}\n"


def test_a_namesake_in_another_namespace_is_left():
    source = cxx.pieces("namespace a {\nint x;\n#define Y 1\n}\nnamespace b {\nint x;\n}\n")
    assert shaking.reached(source, cxx.words("b::x + Y")) == source[1:]


def test_the_prelude_has_all_that_the_harness_offers_a_case(installation):
    def printed(path):
        return set(re.findall(r"PrintTo\((\w+) value", path.read_text()))

    offered = sources.pieces_of(installation.headers / sources.REPLACED)
    public = {name for piece in offered if not piece.scope for name in piece.names}
    lacking = public - {name for piece in sources.pieces_of(prelude.FILE) for name in piece.names}
    assert [name for name in lacking if re.match("(?!DEVSTATE_|GTEST_)[A-Z]", name)] == []
    assert printed(prelude.FILE) == printed(installation.headers / "devstate/names.h")


def test_a_program_that_sees_the_driver_start_asks_the_runtime_for_no_name(text_of):
    assert "cudaGetErrorName(" in text_of("stack.PointerQueryBeforeAnyContext")
    assert "cudaGetErrorName(" not in text_of("calls.AsFirstCall/cudaGetLastError")


HELPERS = """
    template <class Handle>
    class Owned { ~Owned(); };
    class Child { ~Child(); };

    inline int Count(int ordinal = 0) {
      int count = 0;
      cuCount(&count, ordinal);
      return count;
    }

    inline Owned<int*> NewMemory() {
      int* memory = nullptr;
      cuAlloc(&memory);
      return {memory, [](int* handle) { cuFree(handle); }};
    }

    inline void Write(long value) { cuWrite(&value); }
"""


def written_out(body):
    case = cxx.Piece(f"void Case() {{\n{textwrap.indent(body, '  ')}\n}}", wanted=True)
    source = inlining.inlined([*cxx.pieces(textwrap.dedent(HELPERS)), case])
    return textwrap.dedent("\n".join(shaking.reached(source, ())[-1].code.split("\n")[1:-1]))


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("const int n = Count(1);", ["int n = 0;", "cuCount(&n, 1);"]),
        (
            "Use(count, Count());",
            ["int count2 = 0;", "cuCount(&count2, 0);", "Use(count, count2);"],
        ),
        ("Write(7);", ["long value = 7;", "cuWrite(&value);"]),
        ("int* a = NewMemory().Release();", ["int* a = nullptr;", "cuAlloc(&a);"]),
        (
            "auto a = NewMemory();\nUse(a.Release());",
            ["int* a = nullptr;", "cuAlloc(&a);", "Use(a);"],
        ),
        (
            "const auto a = NewMemory();\nconst auto b = NewMemory();\nUse(a.get(), b);",
            [
                *("int* a = nullptr;", "cuAlloc(&a);", "int* b = nullptr;", "cuAlloc(&b);"),
                *("Use(a, b);", "cuFree(b);", "cuFree(a);"),
            ],
        ),
    ],
)
def test_a_helper_is_written_out_where_it_is_called(body, steps):
    assert written_out(body).splitlines() == steps


@pytest.mark.parametrize(
    "body",
    [
        "Use(ready && Count());",
        "Use(Count(), cuOther());",
        "Use(cuOther(), Count());",
        "while (Count() > 0) {\n  Step();\n}",
        "OnThread([] { Count(); });",
        "Use(NewMemory());",
        "const auto a = NewMemory();\nif (b) {\n  return;\n}",
        "const auto a = NewMemory();\nChild child;",
        "auto a = NewMemory();\nif (b) {\n  Use(a.Release());\n}",
    ],
)
def test_a_helper_stays_where_writing_it_out_could_change_the_calls(body):
    assert written_out(body) == body


def test_a_program_is_the_calls_in_order(text_of):
    text = text_of("capture.IsInvalidatedByContextWait")
    assert re.findall(r"\b(cu[A-Z]\w*)\(", text.partition("int main")[2]) == [
        *("cuInit", "cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuCtxSetCurrent", "cuEventCreate"),
        *("cuStreamCreate", "cuEventRecord", "cuCtxWaitEvent", "cuStreamBeginCapture"),
        *("cuCtxWaitEvent", "cuStreamEndCapture", "cuStreamDestroy", "cuEventDestroy"),
    ]


@pytest.fixture(scope="module")
def every_program(cases, installation):
    """That of each case, or of one row of a table, with the values that were recorded."""
    known = [expectations.load(installation.expected, deferred=["sweep"])]
    found = {}
    for job in repro_programs.sampled(map(plan.Job, repro_programs.with_programs(cases)), 1):
        seen = recorded.gathered(job.id, known)
        values = {value for each in seen for value in each.values.values()}
        found[job.id] = program.for_job(job, installation, seen).text, values
    return found


def test_the_median_program_is_under_80_lines(every_program):
    assert statistics.median(text.count("\n") for text, _ in every_program.values()) < 80


@pytest.mark.parametrize(
    ("type_", "names"),
    [
        ("CUresult", "CUDA_(SUCCESS|ERROR_)"),
        ("cudaError_t", "cuda(Success|Error)"),
        ("cudaMemoryType", "cudaMemoryType"),
        ("(cublasStatus_t|const Status&)", "CUBLAS_STATUS"),
        ("cudaStreamCaptureStatus", "cudaStreamCaptureStatus"),
    ],
)
def test_a_program_can_name_what_its_case_reads(every_program, cases, type_, names):
    if names == "CUBLAS_STATUS":
        prerequisites.built(case for case in cases if "cublas" in case.needs.loads)
    printer = re.compile(rf"(operator<<\(std::ostream& out, |PrintTo\(){type_} ")
    reading = {
        case_id: text
        for case_id, (text, values) in every_program.items()
        if any(re.match(names, value) for value in values)
    }
    assert reading
    assert [case_id for case_id, text in reading.items() if not printer.search(text)] == []


def test_a_program_that_reads_a_shutdown_asks_cuda_for_no_name(every_program):
    late = {"CUDA_ERROR_DEINITIALIZED", "cudaErrorCudartUnloading"}
    texts = {id_: text for id_, (text, values) in every_program.items() if values & late}
    assert texts
    assert [id_ for id_, text in texts.items() if "GetErrorName(status" in text] == []


def taken_on(runtime, **values):
    stack = Stack(gpu="T1", libcuda="580.1", cudart=runtime)
    return recorded.Taken(f"T1/580.1/{runtime}", stack, {"(outcome)": "completed", **values})


def test_comments_say_what_each_stack_gave_and_which_differs():
    code = '  Observe("same", A());\n  Observe("moved", B());\n  Observe(name, C());\n'
    usual = {"same": "1\nint x; \\", "moved": "new", "made": "3"}
    seen = [taken_on(f"12.{minor}", **usual) for minor in range(4)]
    annotated, head = recorded.annotated(
        code, [taken_on("11.8", **usual | {"moved": "old"}), *seen]
    )

    same, moved, made = annotated.splitlines()
    assert re.fullmatch(r'  Observe\("same", A\(\)\);  // gave 1.*[^\\]', same)
    assert "DIFFERS" in moved
    assert "//" not in made
    assert head[0].startswith("DIFFERS among 5 stacks")
    assert head[1:] == [
        "  moved = old on T1/580.1/11.8",
        "  moved = new on the other 4",
        "  made = 3",
    ]
    assert "DIFFERS" not in str(recorded.annotated(code, seen))


def test_a_run_is_named_as_the_stack_that_differs(devstate, installation, tmp_path):
    case_id = "stack.PointerQueryBeforeAnyContext"
    records = expectations.load(installation.expected, deferred=["sweep"]).cases[case_id]
    readings = {**next(iter(records.values())).readings, "device": "7"}
    write_run(tmp_path / "mine.jsonl", run(observed(case_id, readings), on=node("600.1.2")))

    done = devstate("repro", case_id, tmp_path / "mine.jsonl")

    assert re.search(r"device = 7 on T1/600\.1\.2\S* \(mine\)", done.stdout)
    other = devstate("repro", "reset.FreesDeviceMemory", tmp_path / "mine.jsonl")
    assert (other.returncode, other.stdout) == (2, "")


def test_a_row_brings_only_what_it_uses(text_of):
    text = text_of("calls.InRunningProgram/cudaEventQuery")
    assert "cudaEventQuery(event)" in text
    assert "__global__ void Nothing() {}" in text_of("calls.InRunningProgram/cudaLaunchKernel")
    unwanted = ("cudaEventSynchronize(", "__global__", "WaitFor", "Child", "gtest", '#include "')
    assert [word for word in unwanted if word in text] == []
    assert "MakeArray" not in text_of("resources.AfterReset/stream")


@pytest.mark.parametrize("library", ["cudnn", "curand", "cusparse", "nccl", "nvJitLink", "nvrtc"])
def test_a_row_of_the_libraries_links_its_own_and_no_other(text_of, library):
    text = text_of(f"libraries.HandleInAUserContext/{library}")
    assert set(re.findall(r" -l(\w+)", text)) - {"cuda", "pthread", "dl"} == {library}
    assert f"const auto row = {library}();".lower() in text.lower()


def test_a_driver_only_program_does_not_link_the_runtime(text_of):
    text = text_of("resources.AfterLastRelease/module")
    assert "-cudart none" in text
    assert "-fatbin -o kernels.fatbin" in text
    assert "cuda_runtime.h" not in text


def test_a_case_that_leans_on_the_shared_context_makes_it_first(text_of):
    main = text_of("logs.DumpAdvancesIterator").partition("int main()")[2]
    assert main.index("cuDevicePrimaryCtxRetain(") < main.index("cuLogsCurrent(")


def test_a_program_that_has_its_ptx_compiled_is_built_with_some(cases, text_of):
    forced = [case.id for case in cases if "CUDA_FORCE_PTX_JIT" in case.needs.env]
    assert forced
    assert [case_id for case_id in forced if "-arch=native" in text_of(case_id)] == []


@pytest.mark.parametrize(
    ("job_id", "line"),
    [
        ("primary.EveryRetainGivesTheSameContext", 'CUDA_VISIBLE_DEVICES="${UUID0:?}" '),
        (
            "primary.EveryRetainGivesTheSameContext[mask=index]",
            'CUDA_VISIBLE_DEVICES="${INDEX0:?}" ',
        ),
        ("primary.EveryRetainGivesTheSameContext[mask=none]", 'CUDA_VISIBLE_DEVICES="" '),
        ("visibility.Grammar/DoubleQuotes", r'CUDA_VISIBLE_DEVICES="\"${INDEX0:?}\"" '),
        ("init.VariableChoosesLoadingMode/eager", "CUDA_MODULE_LOADING=EAGER "),
        ("visibility.OrderAgainstNvidiaSmi/Default", "-u CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_head_comment_says_how_to_run_it(text_of, job_id, line):
    assert line in text_of(job_id).partition("\n\n")[0]


def test_a_mask_stays_text_in_the_shell_and_has_to_be_filled_in(tmp_path):
    form = '\t"$(exit)`!\\{index0}\r'
    job = plan.Job(Case("a.B", "", Needs(gpus=1, mask=form)))
    run = recipe.for_job(job, [], [], reads_uuids=False).run
    command = ["/bin/sh", "-c", run.replace("./repro", "/usr/bin/printenv CUDA_VISIBLE_DEVICES")]
    filled = subprocess.run(command, env={"INDEX0": "3"}, capture_output=True)
    assert filled.stdout.decode() == form.replace("{index0}", "3") + "\n"
    unfilled = subprocess.run(command, env={}, capture_output=True)
    assert (unfilled.returncode != 0, unfilled.stdout) == (True, b"")


def test_checks_are_printed_and_one_violated_in_a_child_fails_the_program(tmp_path, installation):
    source = """
        #include <algorithm>
        PROBE(own, Case) {
          std::string text = "b a";
          std::rotate(text.begin(), text.begin() + 2, text.end());
          Observe("text", text);
          ObserveHardware("count", 2);
          EXPECT_LT(1 + 1, 3);
          InForkedChild([] { EXPECT_GE(1 + 1, 3); });
        }
    """
    made = own_program(tmp_path, source, installation)
    assert "#include <algorithm>" in made.text
    assert repro_programs.build_in(tmp_path / "built", made) == ""
    done = subprocess.run([tmp_path / "built/repro"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "reading: text = ab ",
        "reading: count [hardware] = 2",
        "held: 1 + 1 is 2",
        "violated: 1 + 1 is 2",
        "completed",
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("PROBE(own, Case) { ASSERT_EQ(1, 1); }", "GoogleTest's ASSERT_EQ"),
        ("PROBE(own, Renamed) {}", "no longer holds own.Case"),
        ("}", "do not pair up"),
        ("PROBE(own, Case) {}\nnamespace a {\nint b;", "do not pair up"),
    ],
)
def test_a_case_that_cannot_stand_alone_is_refused(tmp_path, installation, source, cause):
    with pytest.raises(BadInput, match=cause):
        own_program(tmp_path, source, installation)


UNNAMED = """
    #include <chrono>
    #include <cstdio>
    #include <unordered_set>
    #include "devstate/ranges.h"

    void Note(const char* text) { dprintf(1, "%s\\n", text); }
    struct Tracker {
      explicit Tracker(const char* text = "by default") { Note(text); }
      int Twice(int value) const;
    };
    int Tracker::Twice(int value) const { return 2 * value; }
    static const bool kReady = (Note("by a call"), true);
    void Unused() {} Tracker plain;
    Tracker with_text("with an argument");
    const int kByLambda = [] { return Note("by a lambda"), 1; }();
    struct Last { ~Last() { Note("at exit"); } } last;
    [[gnu::constructor(101)]] static void Hook() { Note("by an attribute"); }
    #define REGISTER(name) static Tracker name(#name)
    REGISTER(by_a_macro);

    int Which(long) { return 1; }
    struct Size { int value; operator int() const { return value; } };
    bool operator==(const Size&, const Size&) { return true; }
    int operator<<(const Size&, int) { return 7; }
    int operator""_k(unsigned long long count) { return count * 1000; }
    struct Pair { int values[2]; };
    const int* begin(const Pair& pair) { return pair.values; }
    const int* end(const Pair& pair) { return pair.values + 2; }
    template <> struct std::hash<Size> { size_t operator()(Size) const { return 0; } };
    #  pragma pack(push, 1)
    struct Packed { char a; int b; };
    #  pragma pack(pop)

    namespace emptied { void AlsoUnused() {} }
    namespace tools::deep
    {
        inline namespace v1 {
            int First() { return 1; }
            int Which(short) { return 2; }
        }
    }
    namespace alias = tools::deep;
    using namespace emptied;
    using namespace std::chrono_literals;

    #define LIMIT 1
    #undef LIMIT
    #define LIMIT 2
    namespace mine {
    int Which(long) { return 3; }
    PROBE(own, Other) { ASSERT_EQ(1, 1); }
    PROBE(own, Case, Documented("a"), PromisedWhere(Since(13, 0))) {
      Observe("equal", Size{1} == Size{2});
      Observe("shifted", Size{1} << 1);
      Observe("literals", 2_k + (1s).count());
      Observe("in its namespace", Which(0));
      Observe("by an alias", alias::Which(0));
      Observe("member", Tracker("local").Twice(LIMIT));
      Observe("packed", sizeof(Packed));
      Observe("hashed", std::unordered_set<Size>{{1}, {2}}.size());
      for (int value : Pair{{4, 5}}) Observe("element", value);
    }
    int Which(int) { return 4; }
    }
    #undef LIMIT
"""


def test_what_no_code_names_is_kept(tmp_path, installation):
    made = own_program(tmp_path, UNNAMED, installation)
    assert [word for word in (" Unused", "ASSERT_EQ", "PromisedWhere") if word in made.text] == []
    assert repro_programs.build_in(tmp_path / "built", made) == ""
    printed = subprocess.check_output([tmp_path / "built/repro"], text=True)
    assert printed.replace("reading: ", "").splitlines() == [
        *("by an attribute", "by a call", "by default", "with an argument", "by a lambda"),
        *("by_a_macro", "equal = true", "shifted = 7", "literals = 2001", "in its namespace = 3"),
        *("by an alias = 2", "local", "member = 4", "packed = 5", "hashed = 1", "element = 4"),
        *("element = 5", "completed", "at exit"),
    ]


def test_a_macro_that_configures_a_header_stays_before_it(tmp_path, installation):
    setting = "#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1\n"
    source = '#include "devstate/runtime.h"\nPROBE(own, Case) { cudaFree(nullptr); }'
    text = own_program(tmp_path, source, installation, above=setting).text
    assert text.index(setting) < text.index("#include")


def test_what_another_file_brings_to_the_process_comes_along(tmp_path, installation):
    source = """
        int Helper();
        int CalledBack() { return 2; }
        PROBE(own, Case) { Observe(std::getenv("A"), Helper()); }
    """
    beside = """
        static const int kSet = setenv("A", "started", 1);
        int CalledBack();
        int Helper() { return CalledBack() + 1; }
        PROBE(own, Other) { ASSERT_EQ(1, 1); }
    """
    made = own_program(tmp_path, source, installation, beside=beside)
    assert repro_programs.build_in(tmp_path / "built", made) == ""
    printed = subprocess.check_output([tmp_path / "built/repro"], text=True)
    assert printed.splitlines() == ["reading: started = 3", "completed"]


LIBRARIES = """
cmake_minimum_required(VERSION 3.22)
project(own LANGUAGES CXX)
find_package(devstate REQUIRED)
devstate_add_probes(own SOURCES own.cpp API no_driver LIBRARIES outer m)
add_library(inner SHARED "a library/inner.cpp")
set_target_properties(inner PROPERTIES VERSION 1.2)
add_library(outer STATIC "a library/outer.cpp")
target_include_directories(outer PUBLIC "a library")
target_compile_definitions(outer PUBLIC TENS=10)
target_link_libraries(outer PRIVATE inner CUDA::cudart -pthread)
"""


def test_a_program_links_the_libraries_of_a_users_build(tmp_path, installation):
    (library := tmp_path / "a library").mkdir()
    (library / "inner.cpp").write_text("int Inner() { return 4; }")
    (library / "outer.cpp").write_text("int Inner();\nint Outer() { return Inner(); }")
    (library / "outer.h").write_text("int Outer();")
    (tmp_path / "CMakeLists.txt").write_text(LIBRARIES)
    source = '#include "devstate/probe.h"\n#include "outer.h"\n'
    (tmp_path / "own.cpp").write_text(source + 'PROBE(own, Case) { Observe("a", TENS * Outer()); }')
    for step in (
        ["-S", ".", "-B", "a build", f"-Ddevstate_DIR={CMAKE_CONFIG}"],
        ["--build", "a build", "--target", "outer", "inner"],
    ):
        subprocess.run(["cmake", *step], cwd=tmp_path, check=True)
    executable = replace(linking("no_driver"), command=(str(tmp_path / "a build/probes/own"),))
    case = Case("own.Case", "", program=executable, root=tmp_path, file="own.cpp", own=True)

    made = program.for_job(plan.Job(case), installation)

    assert repro_programs.build_in(tmp_path / "built", made) == ""
    toolkit = {"LD_LIBRARY_PATH": str(repro_programs.nvcc().parents[1] / "lib64")}
    printed = subprocess.check_output([tmp_path / "built/repro"], env=toolkit, text=True)
    assert printed.splitlines() == ["reading: a = 40", "completed"]


def test_the_command_prints_the_program(devstate, text_of, tmp_path):
    done = devstate("repro", FORMS[0], cwd=tmp_path)
    assert done.returncode == 0
    assert (
        cxx.without_comments(done.stdout).split() == cxx.without_comments(text_of(FORMS[0])).split()
    )
    assert "// gave cudaSuccess" in done.stdout
    assert str(Path(CHECKOUT)) not in done.stdout


def verdicts(jobs, installation, runner, folder):
    make = functools.partial(program.for_job, installation=installation)
    assert [
        details for *_, details in repro_programs.build_all(jobs, folder, make) if details
    ] == []
    return sorted(runner.verdicts(folder))


def test_each_form_of_program_gives_the_suites_readings(cases, installation, simulated, tmp_path):
    jobs = [lookup.find(job_id, cases) for job_id in FORMS]
    found = verdicts(jobs, installation, simulated(jobs), tmp_path)
    assert found == [(job_id, "same", "") for job_id in sorted(FORMS)]


def test_a_row_of_the_sweep_is_its_arguments_and_one_call(text_of):
    text = text_of("sweep.NullHandle/cudaEventQuery__arg1")
    assert re.search(r"(?s)handle::Event\(\).*event = \{\};.*cudaEventQuery\(event\)", text)
    assert text.count("\n") < 100


def test_each_question_of_the_sweep_builds_and_reads_as_the_suite_does(
    cases, installation, simulated, tmp_path
):
    # Of the tables that differ only in the mode of a capture, one will do.
    rows = (case for case in cases if case.function in ("cuStreamQuery", "cuMemAlloc"))
    alike = {re.sub("Global|ThreadLocal|Relaxed", "", case.table): case for case in rows}
    jobs = [plan.Job(case) for case in alike.values()]
    found = verdicts(jobs, installation, simulated(jobs, named=True), tmp_path)
    assert [result for result in found if result[1] == "differs"] == []
    assert sum(verdict == "same" for _, verdict, _ in found) >= len(jobs) // 2


def test_a_program_that_reads_otherwise_than_a_run_differs(
    cases, installation, simulated, tmp_path
):
    jobs = [lookup.find("stack.PointerQueryBeforeAnyContext", cases)]
    runner = simulated(jobs)
    readings, _ = runner.wanted(runner.jobs[0])
    runner.live = False
    found = []
    for changes in ({}, {"device": "7"}):
        runner.baseline = {jobs[0].id: observed(jobs[0].id, {**readings, **changes})}
        found += [verdict for _, verdict, _ in verdicts(jobs, installation, runner, tmp_path)]
    assert found == ["same", "differs"]


def test_programs_without_a_driver_give_the_suites_readings(
    cases, installation, monkeypatch, tmp_path
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    by_stand_in = {case.needs.libcuda: case for case in cases}
    jobs = [plan.Job(by_stand_in[kind]) for kind in ("none", "stub")]
    runner = repro_programs.Runner(Options(), installation, jobs, live=True)
    found = verdicts(jobs, installation, runner, tmp_path)
    assert found == sorted((job.id, "same", "") for job in jobs)


def test_a_sample_of_each_area_builds_and_reads_as_the_suite_does(
    cases, installation, simulated, tmp_path
):
    def sample(area):
        built = [case for case in cases if case.area == area and not case.needs.unbuilt]
        built.sort(key=lambda case: ("Observe" not in case.code, case.needs.faults))
        return sorted(built, key=lambda case: case.needs.real_gpu)[:1]

    jobs = [plan.Job(case) for area in AREAS for case in sample(area)]
    found = verdicts(jobs, installation, simulated(jobs), tmp_path)
    assert [result for result in found if result[1] == "differs"] == []
    assert sum(verdict == "same" for _, verdict, _ in found) >= len(AREAS) // 2
