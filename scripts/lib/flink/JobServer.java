import static net.bytebuddy.matcher.ElementMatchers.named;

import java.lang.invoke.MethodHandles;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.asm.MemberSubstitution;
import net.bytebuddy.dynamic.ClassFileLocator;
import net.bytebuddy.dynamic.loading.ClassLoadingStrategy;
import net.bytebuddy.pool.TypePool;
import org.apache.beam.runners.flink.FlinkJobServerDriver;
import org.apache.beam.sdk.fn.server.FnService;
import org.apache.beam.sdk.io.FileSystems;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.netty.NettyServerBuilder;

/** Starts Beam's Flink job server, on loopback and without Google's file system. */
public final class JobServer {
  private static final String FACTORY = "org.apache.beam.sdk.fn.server.ServerFactory$InetSocketAddressServerFactory";

  public static void main(String[] args) throws ReflectiveOperationException {
    keepToLoopback();
    FileSystems.setDefaultPipelineOptions(PipelineOptionsFactory.create());
    FlinkJobServerDriver.fromParams(args).run();
  }

  /**
   * Whatever --job-host says, Beam listens on every interface, and whoever can submit a job can run
   * any command. It has no setting for that, so its one call of forPort is led to onLoopback.
   */
  private static void keepToLoopback() throws ReflectiveOperationException {
    new ByteBuddy()
        .redefine(TypePool.Default.ofSystemLoader().describe(FACTORY).resolve(), ClassFileLocator.ForClassLoader.ofSystemLoader())
        .visit(MemberSubstitution.strict().method(named("forPort"))
            .replaceWith(JobServer.class.getMethod("onLoopback", int.class)).on(named("createServer")))
        .make()
        .load(ClassLoader.getSystemClassLoader(),
            ClassLoadingStrategy.UsingLookup.of(MethodHandles.privateLookupIn(FnService.class, MethodHandles.lookup())));
  }

  public static NettyServerBuilder onLoopback(int port) {
    return NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
  }
}
