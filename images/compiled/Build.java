import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.lang.model.util.Elements;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.ForwardingJavaFileObject;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/**
 * Compiles the caller's program. Java runs this file from source, which warms the compiler before the call.
 *
 * <p>It prints a line when it is ready. Standard input then holds the output folder, the class path and the
 * sources, separated by NUL. The answer is the main class. On failure it is a line for each error, with its path,
 * line, column and message separated by NUL.
 */
class Build {
    private static final String SOURCE_PATH = "/data:/data/src:/data/src/main/java";

    public static void main(String[] arguments) throws IOException {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8);
        System.out.println("ready");

        var request = List.of(new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\0"));
        var options = List.of("-d", request.get(0), "-classpath", request.get(1), "-sourcepath", SOURCE_PATH,
                "-Xprefer:source", "-proc:none", "--enable-preview", "-source", "" + Runtime.version().feature());
        var sources = new ArrayList<JavaFileObject>();
        files.getJavaFileObjectsFromStrings(request.subList(2, request.size())).forEach(sources::add);
        sources.replaceAll(AnyName::new);

        var diagnostics = new DiagnosticCollector<JavaFileObject>();
        var task = (JavacTask) compiler.getTask(null, files, diagnostics, options, null, sources);
        var mains = new MainClasses(task.getElements(), new ArrayList<>());
        task.addTaskListener(mains);
        if (!task.call()) {
            diagnostics.getDiagnostics().stream()
                    .filter(diagnostic -> diagnostic.getKind() == Diagnostic.Kind.ERROR)
                    .forEach(Build::report);
            System.exit(1);
        }
        if (mains.names().isEmpty()) {
            System.err.println("no class has a main method: add public static void main(String[] args)");
            System.exit(1);
        }
        System.out.print(mains.names().getFirst());
    }

    private static void report(Diagnostic<? extends JavaFileObject> error) {
        System.err.println(error);
        System.out.println(String.join("\0",
                error.getSource() == null ? "" : error.getSource().getName(),
                "" + Math.max(0, error.getLineNumber()),
                "" + Math.max(0, error.getColumnNumber()),
                error.getMessage(null).replaceAll("\\s+", " ")));
    }

    /** A source file that may hold public classes of any name. */
    private static class AnyName extends ForwardingJavaFileObject<JavaFileObject> {
        AnyName(JavaFileObject file) {
            super(file);
        }

        @Override
        public boolean isNameCompatible(String name, Kind kind) {
            return kind == Kind.SOURCE && !name.endsWith("-info") || super.isNameCompatible(name, kind);
        }
    }

    /** Collects the classes that have a main method, in the order of their files. */
    private record MainClasses(Elements elements, List<String> names) implements TaskListener {
        @Override
        public void started(TaskEvent event) {
            if (event.getKind() == TaskEvent.Kind.ANALYZE && event.getTypeElement() != null) {
                withNested(event.getTypeElement())
                        .filter(MainClasses::hasMain)
                        .forEach(type -> names.add(elements.getBinaryName(type).toString()));
            }
        }

        private static Stream<TypeElement> withNested(TypeElement type) {
            var nested = ElementFilter.typesIn(type.getEnclosedElements()).stream();
            return Stream.concat(Stream.of(type), nested.flatMap(MainClasses::withNested));
        }

        private static boolean hasMain(TypeElement type) {
            return ElementFilter.methodsIn(type.getEnclosedElements()).stream()
                    .anyMatch(method -> method.getSimpleName().contentEquals("main"));
        }
    }
}
