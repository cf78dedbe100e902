import java.util.TreeMap;

// Prints the system properties that begin with z, each followed by a NUL.
class Properties {
  public static void main(String[] args) {
    new TreeMap<>(System.getProperties()).forEach((key, value) -> {
      if (key.toString().startsWith("z")) {
        System.out.print(key + "=" + value + "\0");
      }
    });
  }
}
