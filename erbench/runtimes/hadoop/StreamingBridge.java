import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskInputOutputContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.LineReader;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** The part of Hadoop Streaming that mrjob uses. PySpark's jars hold MapReduce itself, but not Streaming. */
public class StreamingBridge extends Configured implements Tool {
    public static void main(String[] arguments) throws Exception {
        System.exit(ToolRunner.run(new StreamingBridge(), arguments));
    }

    @Override
    public int run(String[] arguments) throws Exception {
        Job job = Job.getInstance(getConf());
        Configuration settings = job.getConfiguration();
        for (int at = 0; at < arguments.length; at += 2) {
            String value = arguments[at + 1];
            switch (arguments[at]) {
                case "-input" -> FileInputFormat.addInputPath(job, new Path(value));
                case "-output" -> FileOutputFormat.setOutputPath(job, new Path(value));
                case "-mapper", "-reducer" -> settings.set("bridge" + arguments[at], value);
                case "-cmdenv" -> settings.set("bridge.env." + value.split("=", 2)[0], value.split("=", 2)[1]);
                default -> throw new IllegalArgumentException("unknown option " + arguments[at]);
            }
        }
        job.setMapperClass(PipedMapper.class);
        job.setReducerClass(PipedReducer.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(Text.class);
        job.submit();
        System.err.println("Running job: " + job.getJobID());
        return job.waitForCompletion(false) ? 0 : 1;
    }

    public static class PipedMapper extends Mapper<LongWritable, Text, Text, Text> {
        @Override
        public void run(Context context) throws IOException, InterruptedException {
            pipe("bridge-mapper", context, lines -> {
                while (context.nextKeyValue()) {
                    write(lines, context.getCurrentValue(), '\n');
                }
            });
        }
    }

    public static class PipedReducer extends Reducer<Text, Text, Text, Text> {
        @Override
        public void run(Context context) throws IOException, InterruptedException {
            pipe("bridge-reducer", context, lines -> {
                while (context.nextKey()) {
                    for (Text value : context.getValues()) {
                        write(lines, context.getCurrentKey(), '\t');
                        write(lines, value, '\n');
                    }
                }
            });
        }
    }

    private interface Feeder {
        void feed(OutputStream lines) throws IOException, InterruptedException;
    }

    private static void write(OutputStream lines, Text text, char end) throws IOException {
        lines.write(text.getBytes(), 0, text.getLength());
        lines.write(end);
    }

    /** Feeds a command on this thread, while another collects its lines as key, tab and value. */
    private static void pipe(String role, TaskInputOutputContext<?, ?, Text, Text> context, Feeder feeder)
            throws IOException, InterruptedException {
        Configuration settings = context.getConfiguration();
        ProcessBuilder builder = new ProcessBuilder("sh", "-c", "exec " + settings.getRaw(role));
        Map<String, String> environment = builder.environment();
        environment.putAll(settings.getPropsWithPrefix("bridge.env."));
        environment.put("mapreduce_task_partition", "" + context.getTaskAttemptID().getTaskID().getId());
        Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
        FutureTask<Void> collecting = new FutureTask<>(() -> {
            try (LineReader reader = new LineReader(process.getInputStream(), 1 << 16)) {
                Text line = new Text(), key = new Text(), value = new Text();
                while (reader.readLine(line) > 0) {
                    int tab = 0, length = line.getLength();
                    while (tab < length && line.getBytes()[tab] != '\t') {
                        tab++;
                    }
                    key.set(line.getBytes(), 0, tab);
                    value.set(line.getBytes(), Math.min(tab + 1, length), Math.max(length - tab - 1, 0));
                    context.write(key, value);
                }
            }
            return null;
        });
        new Thread(collecting).start();
        try {
            try (OutputStream lines = new BufferedOutputStream(process.getOutputStream(), 1 << 16)) {
                feeder.feed(lines);
            }
            collecting.get();
            if (process.waitFor() != 0) {
                throw new IOException("the task ended with exit code " + process.exitValue());
            }
        } catch (ExecutionException failure) {
            throw new IOException(failure.getCause());
        } finally {
            process.destroyForcibly();
        }
    }
}
