// A hot loop under two callers, in the rounds of workload.h, beside a pool's idle thread. With an
// argument, one round of that many seconds.
package shop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

public class Hot {
    static int turns = 200000;

    static int spin(int seed) {
        for (int i = 0; i < turns; i++)
            seed = seed * 31 + i;
        return seed;
    }

    static int middle(int seed, String[] unused) {
        return spin(seed) + 1;
    }

    static int outer(double seconds) {
        int seed = 1;
        // About that much CPU time, however busy the machine is.
        for (double left = seconds * 6000; left > 0; left--)
            seed = middle(seed, null);
        return seed;
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            outer(Double.parseDouble(arguments[0]));
            return;
        }
        ExecutorService pool = Executors.newFixedThreadPool(1);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        // Only a method that is called often is compiled, and only then has a name.
        for (int i = 0; i < 500; i++)
            pool.submit(() -> 0).get();
        turns = 100;
        for (int i = 0; i < 20000; i++) {
            outer(i % 10 * 1e-4);
            middle(i, null);
        }
        turns = 200000;
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;)
            System.out.println("seed=" + outer(Double.parseDouble(line)));
        pool.shutdown();
    }
}
