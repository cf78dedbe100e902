import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.Callable;

/**
 * Lets a Go test call the public methods of an application's client, whose class and constructor's argument are this
 * program's arguments. A line of input is a method's name and its strings, and a line of output is its result. An
 * exception ends the program.
 */
public final class Driver {
    private static final long PATIENCE_MILLIS = 90_000;

    private Driver() {}

    public static void main(String[] args) {
        PrintStream results = System.out;
        System.setOut(System.err); // Some applications log to it.
        try {
            Object client = Class.forName(args[0]).getConstructor(String.class).newInstance(args[1]);
            BufferedReader calls = new BufferedReader(new InputStreamReader(System.in));
            for (String line; (line = calls.readLine()) != null; ) {
                String[] words = line.split(" ");
                Class<?>[] types = new Class<?>[words.length - 1];
                Arrays.fill(types, String.class);
                Object[] strings = Arrays.copyOfRange(words, 1, words.length);
                results.println(client.getClass().getMethod(words[0], types).invoke(client, strings));
            }
        } catch (Exception e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    static void expect(String what, Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError(what + ": got " + got + ", want " + want);
        }
    }

    /** Waits for a condition, which until then may also throw. */
    static void await(String what, Callable<Boolean> condition) throws InterruptedException {
        Exception last = null;
        for (long end = System.currentTimeMillis() + PATIENCE_MILLIS; System.currentTimeMillis() < end; Thread.sleep(100)) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (Exception e) {
                last = e;
            }
        }
        throw new AssertionError("waited in vain for " + what, last);
    }
}
