import module java.base;

import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.lang.management.ManagementFactory;
import moa.classifiers.Classifier;
import moa.options.ClassOption;
import moa.options.OptionHandler;
import moa.streams.InstanceStream;

/**
 * Runs MOA for moa.py: `speed LEARNER SECONDS`, `votes LEARNER` or `generate STREAM SECONDS`.
 *
 * Input and output are big-endian doubles. The input is the number of rows and of columns, each column's
 * number of categories (0 if numeric), then the rows; the last column is the label. Only this thread's CPU
 * time counts, so MOA is not charged for garbage collection or compilation.
 */
public final class Driver {
    private static final int CLOCK_INTERVAL = 100;
    private static double sink; // keeps results alive, so that the compiler cannot drop the work

    static void main(String[] arguments) throws Exception {
        var out = new DataOutputStream(new BufferedOutputStream(System.out));
        System.setOut(System.err);
        switch (arguments[0]) {
            case "speed" -> measureSpeed(arguments[1], readEvents(), Double.parseDouble(arguments[2]), out);
            case "votes" -> writeVotes(arguments[1], readEvents(), out);
            case "generate" -> measureGenerator(arguments[1], Double.parseDouble(arguments[2]), out);
            default -> throw new IllegalArgumentException(arguments[0]);
        }
        out.close();
    }

    /** After a warm-up, the first pass finds how many events fit in `seconds`. The fastest pass counts. */
    private static void measureSpeed(String command, Instance[] events, double seconds, DataOutputStream out)
            throws Exception {
        for (double end = getCpuSeconds() + seconds; getCpuSeconds() < end; ) {
            runPass(createLearner(command, events), events, events.length, end);
        }
        int count = events.length;
        double best = Double.MAX_VALUE, end = getCpuSeconds() + seconds;
        for (int passes = 0; passes < 2 || getCpuSeconds() < end; passes++) {
            Classifier learner = createLearner(command, events);
            double start = getCpuSeconds();
            count = runPass(learner, events, count, passes == 0 ? end : Double.MAX_VALUE);
            best = Math.min(best, getCpuSeconds() - start);
        }
        out.writeDouble(count);
        out.writeDouble(best);
    }

    private static int runPass(Classifier learner, Instance[] events, int count, double deadline) {
        for (int row = 0; row < count; row++) {
            if (deadline < Double.MAX_VALUE && row > 0 && row % CLOCK_INTERVAL == 0 && getCpuSeconds() > deadline) {
                return row;
            }
            sink += learner.getVotesForInstance(events[row]).length;
            learner.trainOnInstance(events[row]);
        }
        return count;
    }

    private static void writeVotes(String command, Instance[] events, DataOutputStream out) throws Exception {
        Classifier learner = createLearner(command, events);
        for (Instance event : events) {
            double[] votes = learner.getVotesForInstance(event);
            for (int label = 0; label < event.numClasses(); label++) {
                out.writeDouble(label < votes.length ? votes[label] : 0);
            }
            learner.trainOnInstance(event);
        }
    }

    private static void measureGenerator(String command, double seconds, DataOutputStream out) throws Exception {
        InstanceStream stream = createFromCommand(command, InstanceStream.class);
        int count = 20_000;
        double best = Double.MAX_VALUE;
        for (double end = getCpuSeconds() + seconds; getCpuSeconds() < end; ) {
            double start = getCpuSeconds();
            for (int row = 0; row < count; row++) {
                sink += stream.nextInstance().getData().classValue();
            }
            best = Math.min(best, getCpuSeconds() - start);
        }
        out.writeDouble(count);
        out.writeDouble(best);
    }

    private static Classifier createLearner(String command, Instance[] events) throws Exception {
        Classifier learner = createFromCommand(command, Classifier.class);
        learner.setModelContext((InstancesHeader) events[0].dataset());
        learner.resetLearning();
        return learner;
    }

    private static <T> T createFromCommand(String command, Class<T> type) throws Exception {
        Object instance = ClassOption.cliStringToObject(command, type, null);
        ((OptionHandler) instance).prepareForUse();
        return type.cast(instance);
    }

    private static Instance[] readEvents() throws Exception {
        var in = new DataInputStream(new BufferedInputStream(System.in));
        Instance[] events = new Instance[(int) in.readDouble()];
        int columns = (int) in.readDouble();
        List<Attribute> attributes = new ArrayList<>();
        for (int column = 0; column < columns; column++) {
            List<String> names = IntStream.range(0, (int) in.readDouble()).mapToObj(code -> "v" + code).toList();
            attributes.add(names.isEmpty() ? new Attribute("x" + column) : new Attribute("x" + column, names));
        }
        Instances schema = new Instances("events", attributes, 0);
        schema.setClassIndex(columns - 1);
        InstancesHeader header = new InstancesHeader(schema);
        for (int row = 0; row < events.length; row++) {
            double[] values = new double[columns];
            for (int column = 0; column < columns; column++) {
                values[column] = in.readDouble();
            }
            events[row] = new DenseInstance(1.0, values);
            events[row].setDataset(header);
        }
        return events;
    }

    private static double getCpuSeconds() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1e9;
    }
}
