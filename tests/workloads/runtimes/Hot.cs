// A hot loop under two callers, in the rounds of workload.h, beside a pool's idle thread. With an
// argument, one round of that many seconds.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop;

public static class Hot
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Spin(int seed)
    {
        for (int i = 0; i < 200000; i++)
            seed = seed * 31 + i;
        return seed;
    }

    // Without a loop it would keep no frame pointer, and hide its caller.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Middle<T>(int seed, T[] names)
    {
        foreach (T _ in names)
            seed = Spin(seed);
        return seed;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Outer(string text)
    {
        double seconds = double.Parse(text, CultureInfo.InvariantCulture);
        int seed = 1;
        for (var watch = Stopwatch.StartNew(); watch.Elapsed.TotalSeconds < seconds;)
            seed = Middle<string>(seed, new[] { text });
        return seed;
    }

    public static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
        {
            Outer(arguments[0]);
            return;
        }
        Task.Run(() => 0).Wait();
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
            Console.WriteLine($"seed={Outer(line)}");
    }
}
