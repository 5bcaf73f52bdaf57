import java.lang.reflect.Field;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import sun.misc.Unsafe;

/** Keeps a thread pool and the compilers busy, then stores to address 0 or runs out of memory. */
public class Pool {
    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        for (int job = 0; job < 32; job++) {
            pool.submit(() -> IntStream.range(0, 50_000).mapToObj(String::valueOf).sorted().count()).get();
        }
        if (arguments[0].equals("memory")) {
            System.out.println(new long[1 << 28].length);
        }
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((Unsafe) field.get(null)).putAddress(0, 0);
    }
}
