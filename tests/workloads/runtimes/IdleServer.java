import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** The JDK's own HTTP server, which nobody calls. */
public class IdleServer {
    public static void main(String[] arguments) throws Exception {
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0).start();
        System.out.println("ready");
    }
}
