import java.io.BufferedReader;
import java.io.FileReader;
import weka.classifiers.trees.J48;
import weka.core.Instances;

/** Prints the least seconds, of five runs in one JVM, that J48 takes to grow and prune. */
class TimeJ48 {
    public static void main(String[] arguments) throws Exception {
        Instances data = new Instances(new BufferedReader(new FileReader(arguments[0])));
        data.setClassIndex(data.numAttributes() - 1);
        long least = Long.MAX_VALUE;
        for (int run = 0; run < 5; run++) {
            long start = System.nanoTime();
            new J48().buildClassifier(data);
            least = Math.min(least, System.nanoTime() - start);
        }
        System.out.println(least / 1e9);
    }
}
